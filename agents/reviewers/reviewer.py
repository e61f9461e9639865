"""What tells one reviewing agent from another, and what each hands on."""

from dataclasses import dataclass, field
from typing import Literal

from agents.finding import Axis, Finding
from agents.history import Reading
from agents.review import Gap, Requirement
from agents.wording import Text
from config.patterns import Patterns

ToolCategory = Literal["code", "documents"]


@dataclass(frozen=True)
class Reviewer:
    name: str
    prompt: str
    """Its own concern. How to report is the same for all, and is added."""
    scores: Axis | None = None
    """The score that its opinion counts toward."""
    match: Patterns = field(default_factory=lambda: Patterns(["**"]))
    tools: tuple[ToolCategory, ...] = ("code",)
    focus: str = ""
    """A supervisor's question."""


@dataclass(frozen=True)
class Report:
    """What one member of the parallel stage found, and what it could not read."""

    source: str
    findings: tuple[Finding, ...] = ()
    gaps: tuple[Gap, ...] = ()
    cautions: tuple[Text, ...] = ()
    notes: tuple[Text, ...] = ()
    unmet: tuple[Requirement, ...] = ()
    scores: Axis | None = None
    read: dict[str, Reading] = field(default_factory=dict)
    """By path, whether fresh or remembered."""
    keys: dict[str, str] = field(default_factory=dict)
    """By path, the key that its reading is cached under."""
    remembered: frozenset[str] = frozenset()
    """The paths that it had no need to read again."""
