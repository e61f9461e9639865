"""One thing that is wrong with a change."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agents.types.change import Side
from agents.types.message import Message, text
from agents.types.workspace import Revision
from config.fields import Severity

Category = Literal["correctness", "security", "performance", "maintainability"]
Axis = Literal["quality", "security"]
FlawKind = Literal["regression", "purpose", "new", "upkeep"]
"""It breaks what worked, the change fails at its purpose, new behaviour has a flaw, or nothing misbehaves."""


class Place(BaseModel, frozen=True):
    """A line of a file at one revision."""

    path: str
    line: int
    at: Revision = "head"


class Behaviour(BaseModel, frozen=True):
    """What a reviewer says that the flaw does."""

    kind: FlawKind
    trigger: str = ""
    """The input or state that shows it."""
    before: str = ""
    after: str = ""
    intended: bool = False
    """Whether the description says that the author wants this."""


class Finding(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    path: str
    line: int
    end_line: int
    side: Side = "right"
    quote: str
    """The lines from `line` to `end_line` as the file has them, with secrets masked."""
    severity: Severity
    category: Category
    title: str
    detail: str
    behaviour: Behaviour | None = None
    suggestion: str | None = None
    """What replaces those lines."""
    source: str
    """The agent's name, or `analyzer`. A deep review's has a second part, as in `quality/performance`."""
    rule: str | None = None
    """Set for an analyzer's finding, and only then."""
    cwe: int | None = None
    package: str | None = None
    """The dependency that it is about, as `name@version`."""
    id: str = ""
    """Short, and the same from push to push. `merge_findings` assigns it."""
    in_diff: bool = True
    """Whether one hunk shows all the lines, so that a comment can be put on them."""
    citations: tuple[Place, ...] = ()
    """The guidelines and other files that it is based on. Each was checked to exist."""
    conventions: Annotated[tuple[str, ...], Field(alias="learnings")] = ()
    """The ids of the remembered conventions that it is based on."""
    also: tuple[Place, ...] = ()
    """Other places with the same root cause. Each is a finding too, whose `same_as` names this one."""
    same_as: str | None = None
    """The id of its group's leader, which gets the comment and counts toward the score in its place."""
    occurrence: tuple[int, int] = (0, 1)
    """The quote's index among its copies in the file, and their number. Used to find it again when lines move."""
    context: str = ""
    """A digest of the code on both sides of the quote, so that it is found again when its line is joined to others."""
    enclosing: str = ""
    """A digest of the less indented lines that enclose the quote, such as its class and its method."""
    secret_digest: str = ""
    """A short digest of what is masked in the quote, if anything is. It tells one secret from the next in its place."""
    uncut_digest: str = ""
    """Set if `quote` is only the start of the lines, as in a comment's mark: a digest of all their code."""
    only_in_history: bool = False
    """A secret whose line is gone. It does not block, but holds the change until a person confirms its rotation."""

    @property
    def base_agent(self) -> str:
        """The agent that reads every push, and so can tell when this is fixed."""
        return self.source.partition("/")[0]

    @property
    def is_regression(self) -> bool:
        """Whether it is an unintended break of something that worked."""
        return self.behaviour is not None and self.behaviour.kind == "regression" and not self.behaviour.intended

    @property
    def is_rare_regression(self) -> bool:
        return self.is_regression and self.severity is Severity.MEDIUM

    @property
    def weight(self) -> tuple[int, bool]:
        """Orders findings by what they do to a verdict. A rare regression holds, and another medium one does not."""
        return self.severity.rank, self.is_rare_regression

    @property
    def before_and_after(self) -> list[Message]:
        """The trigger and its old and new results, a line each, as far as they are known."""
        if self.behaviour is None:
            return []
        lines = (
            self.behaviour.trigger and text("When: {trigger}", trigger=self.behaviour.trigger),
            self.behaviour.before and text("Before: {result}", result=self.behaviour.before),
            self.behaviour.after and text("Now: {result}", result=self.behaviour.after),
        )
        return [line for line in lines if isinstance(line, Message)]

    @property
    def explanation(self) -> str:
        """The detail with the before and after, as plain text."""
        return "\n".join([self.detail, *map(str, self.before_and_after)])

    @property
    def is_about_dependencies(self) -> bool:
        return self.package is not None or (self.rule or "").startswith("lockfile-")

    @property
    def axis(self) -> Axis:
        return "security" if self.category == "security" else "quality"
