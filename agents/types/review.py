"""What a review found, and the verdict that follows from it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field

from agents.types.finding import Axis, Finding
from agents.types.history import CachedFileReview, CachedReview
from agents.types.message import Message
from agents.types.packages import PackageChange

Outcome = Literal["approve", "request_changes", "hold"]
Conclusion = Literal["success", "failure", "action_required", "neutral"]


class UnreviewedPart(BaseModel, frozen=True):
    """Something that should have been reviewed and was not. Even one rules out approval."""

    cause: Message
    """In plain words, with what to do about it."""
    source: str | None = None
    """The agent or analyzer that failed, if one did."""
    paths: tuple[str, ...] = ()
    retry_after: float | None = None
    """Set if the failure is temporary: the minimum number of seconds to wait before another try."""


class FileHold(Message, frozen=True):
    """A reason to hold that depends only on some files. Any other reason to hold is about the whole change."""

    paths: tuple[str, ...]

    @classmethod
    def of(cls, paths: Iterable[str], reason: Message) -> Self:
        return cls(template=reason.template, values=reason.values, paths=tuple(paths))

    __hash__ = Message.__hash__


class Skip(BaseModel, frozen=True):
    path: str
    reason: Message


class Coverage(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """Each changed file is in exactly one of `reviewed`, `skipped` and `failed`."""

    reviewed: tuple[str, ...] = ()
    skipped: tuple[Skip, ...] = ()
    """Excused by the repository, or checked by code."""
    waiting: tuple[Skip, ...] = ()
    """Files that only a person can approve. Nothing failed, so another try would change nothing."""
    unreviewed: Annotated[tuple[UnreviewedPart, ...], Field(alias="gaps")] = ()
    read_by: dict[str, tuple[str, ...]] = {}
    """Paths by the model that read them."""
    reused: int = 0
    """How many of the reviewed files came from the cache."""
    analyzers_only: bool = False
    dependencies_checked: bool = False
    """Whether code reviewed a file that pins dependencies, which can earn an approval with no agent."""

    @property
    def failed(self) -> dict[str, Message]:
        causes = {path: part.cause for part in reversed(self.unreviewed) for path in part.paths}
        return causes | {file.path: file.reason for file in self.waiting}

    @property
    def needed_no_reading(self) -> bool:
        """Whether the change is empty, or all of its files were skipped and none pins dependencies."""
        return not (self.reviewed or self.waiting or self.unreviewed or self.dependencies_checked)


class ReviewFacts(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """All that the verdict depends on, besides the config and people's decisions."""

    fingerprint: str
    findings: tuple[Finding, ...] = ()
    """Dismissed ones included: decisions are applied when the verdict is worked out."""
    opinions: dict[Axis, float] = {}
    """Each agent's own score: that of its lowest batch."""
    coverage: Coverage = Coverage()
    hold_reasons: Annotated[tuple[Message, ...], Field(alias="cautions")] = ()
    """Why a person must look, however clean the code seems."""
    held_paths: tuple[str, ...] | None = None
    """The files that `hold_reasons` and the unreviewed parts are about. None if one concerns the whole change."""
    file_fingerprints: dict[str, str] = {}
    """By path, for the files that are held or have a finding, unless their content is unknown."""
    from_fork: bool = False
    on_default: str = ""
    """The commit of the default branch up to which the change was not read again, if any."""
    reverts: str | None = None
    """The commit of the base branch that the change exactly undoes."""


class Score(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    value: float
    from_findings: Annotated[float, Field(alias="evidence")]
    """Ten minus the penalties."""
    penalties: dict[str, float]
    """Points lost, by severity."""
    opinion: float | None


class Scores(BaseModel, frozen=True):
    quality: Score
    security: Score
    overall: float


class Verdict(BaseModel, frozen=True):
    outcome: Outcome
    conclusion: Conclusion
    """The check run's conclusion in the modes `approve` and `gate`."""
    reasons: tuple[Message, ...]
    passed_by: str | None = None
    """The person whose approval decided it."""
    overridden: bool = False
    """Overrides alone decided it, with no approving review on GitHub."""


class Usage(BaseModel, frozen=True):
    model_calls: int = 0
    input_tokens: int = 0
    cached_input_tokens: int = 0
    """The part of `input_tokens` that the server had cached."""
    output_tokens: int = 0
    """Reasoning included."""
    cost: float | None = Field(default_factory=lambda fields: None if fields.get("model_calls") else 0.0)
    """In US dollars, or None if the price of any call is unknown."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            model_calls=self.model_calls + other.model_calls,
            input_tokens=self.input_tokens + other.input_tokens,
            cached_input_tokens=self.cached_input_tokens + other.cached_input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Requirement(BaseModel, frozen=True):
    """Something that a linked issue asks for and the change does not do."""

    issue: int
    ask: str
    why: str


class Review(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    verdict: Verdict
    scores: Scores
    findings: tuple[Finding, ...]
    """The open findings, most severe first."""
    facts: Annotated[ReviewFacts, Field(alias="evidence")]
    fixed: tuple[Finding, ...] = ()
    """Findings that the last review left open, and that are now fixed."""
    refuted: tuple[Finding, ...] = ()
    overview: str = ""
    packages: tuple[PackageChange, ...] = ()
    """What the change does to dependencies, major changes first."""
    unmet: tuple[Requirement, ...] = ()
    notes: tuple[Message, ...] = ()
    """Information for the author that does not affect the verdict."""
    deep_review_notes: Annotated[tuple[Message, ...], Field(alias="account")] = ()
    """What the deep review did, for whoever asked for it."""
    config_files: tuple[str, ...] | None = None
    """The config files that were read for a pull request, the organisation's first. None if that is not known."""
    read_deeply: bool = False
    """Whether any specialist of a deep review finished reading a batch."""
    language: str = "en"
    usage: Usage = Usage()
    files: dict[str, str] = {}
    """The fingerprint of each file's change, by path."""
    cache_entries: dict[str, CachedReview] = Field({}, exclude=True)
    """New cache entries, by key, for `History.recall` to find next time."""

    @property
    def coverage(self) -> Coverage:
        return self.facts.coverage

    @property
    def nothing_to_review(self) -> bool:
        """Whether the check passes because no file needed reading."""
        return self.verdict.conclusion == "neutral" and self.coverage.needed_no_reading

    @property
    def scored(self) -> bool:
        """Whether to show the scores. Full marks for code that no agent read would look like a pass."""
        coverage = self.coverage
        return bool(coverage.reviewed and (self.findings or not (coverage.unreviewed or coverage.analyzers_only)))

    @property
    def retry_after(self) -> float | None:
        """Seconds until another try could read what this one could not, or None if it would not help."""
        return max(
            (part.retry_after for part in self.coverage.unreviewed if part.retry_after is not None), default=None
        )


@dataclass(frozen=True)
class AgentReport:
    """What one agent or the analyzers found, and what could not be reviewed."""

    source: str
    findings: tuple[Finding, ...] = ()
    unreviewed: tuple[UnreviewedPart, ...] = ()
    hold_reasons: tuple[Message, ...] = ()
    notes: tuple[Message, ...] = ()
    unmet: tuple[Requirement, ...] = ()
    axis: Axis | None = None
    file_reviews: dict[str, CachedFileReview] = field(default_factory=dict)
    """By path, whether new or cached."""
    cache_keys: dict[str, str] = field(default_factory=dict)
    """By path, the key that its review is cached under."""
    from_cache: frozenset[str] = frozenset()
    """The paths whose review came from the cache."""


@dataclass(frozen=True)
class MergedFindings:
    """Every open finding of this review, once each, before the verifier has seen them."""

    findings: tuple[Finding, ...]
