"""What a review found, and the verdict that follows from it."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from agents.types.finding import Axis, Finding
from agents.types.history import CachedFileReview, CachedReview
from agents.types.message import Message

Outcome = Literal["approve", "request_changes", "hold"]
Conclusion = Literal["success", "failure", "action_required", "neutral"]


class UnreviewedPart(BaseModel, frozen=True):
    """Something that should have been reviewed and was not. One part rules out approval."""

    cause: Message
    """In plain words, with what to do about it."""
    source: str | None = None
    """The agent or analyzer that failed, if one did."""
    paths: tuple[str, ...] = ()
    retry_after: float | None = None
    """Set when the fault should pass by itself: the fewest seconds to wait before another try."""


class Skip(BaseModel, frozen=True):
    path: str
    reason: Message


class Coverage(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    """Each changed file is in exactly one of `reviewed`, `skipped` and `failed`."""

    reviewed: tuple[str, ...] = ()
    skipped: tuple[Skip, ...] = ()
    """Excused by the repository, or checked by code."""
    waiting: tuple[Skip, ...] = ()
    """What only a person can pass. Unlike a part, it is no fault, and another try would change nothing."""
    unreviewed: Annotated[tuple[UnreviewedPart, ...], Field(alias="gaps")] = ()
    read_by: dict[str, tuple[str, ...]] = {}
    """Paths by the model that read them."""
    reused: int = 0
    """How many of the reviewed files were remembered rather than read again."""
    analyzers_only: bool = False

    @property
    def failed(self) -> dict[str, Message]:
        causes = {path: part.cause for part in reversed(self.unreviewed) for path in part.paths}
        return causes | {file.path: file.reason for file in self.waiting}

    @property
    def needed_no_reading(self) -> bool:
        """Whether the change is empty or all of its files were skipped."""
        return not (self.reviewed or self.waiting or self.unreviewed)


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


class Score(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    value: float
    from_findings: Annotated[float, Field(alias="evidence")]
    """Ten less the penalties."""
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
    """Of the check run, in the modes `approve` and `gate`."""
    reasons: tuple[Message, ...]
    passed_by: str | None = None
    """The person whose approval decided it."""


class Usage(BaseModel, frozen=True):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Requirement(BaseModel, frozen=True):
    """An ask of a linked issue that the change leaves unmet."""

    issue: int
    ask: str
    why: str


class Review(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    verdict: Verdict
    scores: Scores
    findings: tuple[Finding, ...]
    """The open ones, most severe first."""
    facts: Annotated[ReviewFacts, Field(alias="evidence")]
    fixed: tuple[Finding, ...] = ()
    """Open in the history, and shown to be fixed."""
    refuted: tuple[Finding, ...] = ()
    overview: str = ""
    unmet: tuple[Requirement, ...] = ()
    notes: tuple[Message, ...] = ()
    """Worth saying, with no bearing on the verdict."""
    deep_review_notes: Annotated[tuple[Message, ...], Field(alias="account")] = ()
    """Of the deep review, if there was one, for whoever asked for it."""
    read_deeply: bool = False
    """A specialist of the deep review finished a reading."""
    language: str = "en"
    usage: Usage = Usage()
    files: dict[str, str] = {}
    """The fingerprint of each file's change, by path."""
    readings: dict[str, CachedReview] = Field({}, exclude=True)
    """New ones, for `History.recall` to find next time."""

    @property
    def coverage(self) -> Coverage:
        return self.facts.coverage

    @property
    def nothing_to_review(self) -> bool:
        """Whether the check passes because no file needed reading."""
        return self.verdict.conclusion == "neutral" and self.coverage.needed_no_reading

    @property
    def scored(self) -> bool:
        """Whether the scores mean anything to a person. Full marks for code that no agent read look like a pass."""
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
    """What one member of the parallel stage found, and what it could not read."""

    source: str
    findings: tuple[Finding, ...] = ()
    unreviewed: tuple[UnreviewedPart, ...] = ()
    hold_reasons: tuple[Message, ...] = ()
    notes: tuple[Message, ...] = ()
    unmet: tuple[Requirement, ...] = ()
    axis: Axis | None = None
    file_reviews: dict[str, CachedFileReview] = field(default_factory=dict)
    """By path, whether fresh or remembered."""
    cache_keys: dict[str, str] = field(default_factory=dict)
    """By path, the key that its reading is cached under."""
    from_cache: frozenset[str] = frozenset()
    """The paths that it had no need to read again."""


@dataclass(frozen=True)
class MergedFindings:
    findings: tuple[Finding, ...]
