"""Reviews past changes, with the pipeline or with the baseline: one plain prompt that holds the whole diff."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from pydantic import BaseModel

from agents import review_change
from agents.llm.model import Model, Question
from agents.retrieval import ParseCache
from agents.secrets import mask, mask_change
from agents.types.change import Change
from agents.types.finding import Category, Finding
from agents.types.review import Outcome, Review, Usage
from agents.verdict.findings import blocks, holds, inline_findings
from bot.diffs import ChangeSource
from bot.evaluation.cases import Case, CaseError, LabelledChange
from bot.evaluation.runs import CaseResult, SavedFinding, SavedPlace
from config import RepoConfig
from config.fields import Severity
from config.loader import ConfigFile, parse_config

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Attempt:
    """How the review of one change ended."""

    failure: str | None = None
    """Why the review is missing or incomplete."""
    verdict: Outcome | None = None
    findings: tuple[SavedFinding, ...] = ()
    refuted: tuple[SavedFinding, ...] = ()
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0
    review: Review | None = None
    """The pipeline's whole result. The baseline has none."""


@dataclass(frozen=True)
class Runner:
    """Reviews changes with one set of options."""

    config: RepoConfig | None = None
    """Replaces each change's own config."""
    baseline: bool = False
    without: tuple[str, ...] = ()
    parse_cache: ParseCache = field(default_factory=ParseCache)

    def review(self, opening: Callable[[], AbstractContextManager[ChangeSource]], model: Model | None) -> Attempt:
        began = time.monotonic()
        try:
            with opening() as source:
                attempt = self._review(source, model)
        except Exception as error:  # noqa: BLE001 - one failing change must not stop the run
            attempt = Attempt(failure=mask(str(error)) or type(error).__name__)
        return replace(attempt, usage=model.usage if model else Usage(), seconds=time.monotonic() - began)

    def _review(self, source: ChangeSource, model: Model | None) -> Attempt:
        config = self.config or config_from(source.config_file)
        if self.baseline and model:
            findings = baseline_review(source.change, config, model)
            blocked = any(finding.blocking for finding in findings)
            return Attempt(verdict="request_changes" if blocked else "approve", findings=findings)
        review = review_change(
            source.change, source.workspace, config, model=model, parse_cache=self.parse_cache, without=self.without
        )
        return _attempt_of(review, config)


def case_result(case: Case, attempt: Attempt) -> CaseResult:
    return CaseResult.model_validate({**vars(attempt), "case": labels_of(case)})


def labels_of(case: Case) -> LabelledChange:
    return LabelledChange(**{name: getattr(case, name) for name in LabelledChange.model_fields})


def config_from(file: ConfigFile | None) -> RepoConfig:
    parsed = parse_config(*filter(None, [file]))
    if parsed.error:
        raise CaseError(str(parsed.error))
    return parsed.config


def run_in_parallel(work: Callable[[T], R], items: Sequence[T], jobs: int) -> Iterator[R]:
    """Yields each result as soon as it is ready."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from (future.result() for future in as_completed([pool.submit(work, item) for item in items]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _attempt_of(review: Review, config: RepoConfig) -> Attempt:
    """Sums up a review. Findings with one root cause count once."""
    posted = inline_findings(review.findings, config)

    def saved(finding: Finding, may_block: bool) -> SavedFinding:
        same = [finding, *(other for other in review.findings if other.same_as == finding.id)]
        blocking = may_block and any(blocks(each, config) for each in same)
        return SavedFinding(
            places=tuple(SavedPlace(path=f.path, line=f.line, end_line=f.end_line, side=f.side) for f in same),
            inline=finding in posted,
            blocking=blocking,
            holding=may_block and not blocking and any(holds(each, config) for each in same),
            detail=finding.explanation,
            **finding.model_dump(include={"severity", "category", "title", "source", "rule"}),
        )

    return Attempt(
        verdict=review.verdict.outcome,
        findings=tuple(saved(finding, True) for finding in review.findings if not finding.same_as),
        refuted=tuple(saved(finding, False) for finding in review.refuted),
        failure=" ".join(dict.fromkeys(str(part.cause) for part in review.coverage.unreviewed)) or None,
        review=review,
    )


_BASELINE_PROMPT = """\
Review this pull request. Report the problems that you find in it: bugs, security flaws, performance problems and \
maintainability problems. Each line of the diff starts with its number in the new file. Use those numbers to say \
where each problem is."""


class PlainFinding(BaseModel):
    path: str
    line: int
    end_line: int | None = None
    severity: Severity
    category: Category
    title: str
    detail: str


class PlainReview(BaseModel):
    findings: list[PlainFinding]


def baseline_review(change: Change, config: RepoConfig, model: Model) -> tuple[SavedFinding, ...]:
    """Reviews with one prompt. The config's thresholds decide which findings would be posted or would block."""
    diff = "\n".join(_numbered_diff(mask_change(change), config))
    return tuple(
        SavedFinding(
            places=(SavedPlace(path=each.path, line=each.line, end_line=max(each.line, each.end_line or 0)),),
            source="baseline",
            inline=each.severity.reaches(config.comments.min_severity),
            blocking=each.severity.reaches(config.verdict.block_on),
            **each.model_dump(include={"severity", "category", "title", "detail"}),
        )
        for each in model.ask(Question("baseline", _BASELINE_PROMPT, diff, PlainReview)).value.findings
    )


def _numbered_diff(change: Change, config: RepoConfig) -> Iterator[str]:
    yield from filter(None, [change.title, change.description])
    for file in change.files:
        if not config.ignore.matches(file.path):
            yield f"\n{file.path} ({file.status})"
            for hunk in file.hunks:
                yield f"@@ {hunk.heading}"
                yield from (f"{line.new or ''} {line.sign}{line.text}" for line in hunk.lines)
