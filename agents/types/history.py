"""What earlier rounds left: files already read, open findings, and people's decisions."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field

from agents.types.finding import Finding
from config.fields import Severity


class Refutation(BaseModel, frozen=True):
    """The verifier's case against a finding. It stands for as long as the code that it quotes does."""

    path: str
    quote: str
    reason: str
    severity: Severity | None = None
    """What the finding is lowered to. None removes it."""


class CachedReview(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """What an agent made of one file's change, or the verifier of one finding.

    Its key covers all that the answer depended on.
    """

    model: str
    score: float = 10
    note: str = ""
    findings: tuple[Finding, ...] = ()
    refutation: Annotated[Refutation | None, Field(alias="ruling")] = None

    def with_findings_of(self, earlier: "CachedReview") -> "CachedReview":
        """Adds the findings that an earlier reading of the same change made and this one missed or softened."""

        def repeats(new: Finding, old: Finding) -> bool:
            same_lines = new.quote in old.quote or old.quote in new.quote
            return new.path == old.path and same_lines and new.severity.reaches(old.severity)

        missed = (old for old in earlier.findings if not any(repeats(new, old) for new in self.findings))
        return self.model_copy(update={"findings": (*self.findings, *missed)})


class Dismissal(BaseModel, frozen=True):
    """A finding that is out of the verdict for good."""

    finding: Finding
    by: str
    reason: str = ""
    proof: Refutation | None = None
    """Set if the verifier withdrew it, after hearing `by`. It then lasts only as long as the code that is quoted."""
    needs_person: bool = False
    """It was withdrawn on the author's own word, so if it blocked, a hold takes its place."""


class Approval(BaseModel, frozen=True):
    """A writer's approval of the change that they were looking at."""

    by: str
    fingerprint: str
    override: bool = False
    """It also overrides a request for changes. Otherwise it only lifts a hold."""


class Convention(BaseModel, frozen=True):
    """A convention that a writer asked the reviewer to remember."""

    id: str
    text: str
    match: str | None = None
    """A gitignore pattern for the paths it is about."""
    by: str
    url: str


@dataclass(frozen=True)
class History:
    recall: Callable[[Collection[str]], Mapping[str, CachedReview]] = lambda keys: {}
    """Looks readings up by key, among those that `Review.readings` handed over for this repository."""
    files: Mapping[str, str] | None = None
    """The last review's `Review.files`, or None before the first."""
    findings: tuple[Finding, ...] = ()
    """Those that the last review left open."""
    overview: str = ""
    """The last review's, which stands while no file has changed."""
    dismissals: tuple[Dismissal, ...] = ()
    approvals: tuple[Approval, ...] = ()
    conventions: tuple[Convention, ...] = ()
