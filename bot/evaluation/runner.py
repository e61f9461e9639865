"""Reviews cases, with the pipeline or with the baseline: one plain prompt that holds the whole diff."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from agents import review_change
from agents.llm import ModelServer
from agents.llm.model import Model, Question
from agents.retrieval import ParseCache
from agents.secrets import mask_change
from agents.types.change import Change
from agents.types.finding import Category, Finding
from agents.types.review import Review
from agents.verdict import blocks, inline_findings
from agents.workflow.trace import Trace
from bot.evaluation.cases import Case, CaseError, LabelledChange, open_case
from bot.evaluation.runs import CaseResult, SavedFinding, SavedPlace
from config import RepoConfig, Settings
from config.fields import Severity
from config.loader import ConfigFile, parse_config

T = TypeVar("T")


@dataclass(frozen=True)
class CaseRunner:
    """Reviews cases with one set of options."""

    settings: Settings
    server: ModelServer
    clones: Path | None = None
    config: RepoConfig | None = None
    """Replaces each case's own config."""
    baseline: bool = False
    without: tuple[str, ...] = ()
    index: ParseCache = field(default_factory=ParseCache)

    def review(self, case: Case) -> CaseResult:
        trace, began = Trace(), time.monotonic()
        model = self.server.session(trace=trace)
        try:
            found = self._review(case, model, trace)
        except Exception as error:  # noqa: BLE001 - one failing case must not stop the run
            found = {"failure": str(error) or type(error).__name__}
        return CaseResult(case=labels_of(case), usage=model.usage, seconds=time.monotonic() - began, **found)

    def _review(self, case: Case, model: Model, trace: Trace) -> dict[str, Any]:
        with open_case(case, self.clones, self.settings) as source:
            change = replace(source.change, title=case.title, description=case.description)
            if not change.files:
                raise CaseError("The case changes no file.")
            config = self.config or config_from(source.config_file)
            if self.baseline:
                findings = baseline_review(change, config, model)
                blocked = any(finding.blocking for finding in findings)
                return {"findings": findings, "verdict": "request_changes" if blocked else "approve"}
            review = review_change(
                change, source.workspace, config, model=model, trace=trace, index=self.index, without=self.without
            )
        return _result_fields(review, config)


def labels_of(case: Case) -> LabelledChange:
    return LabelledChange(**{name: getattr(case, name) for name in LabelledChange.model_fields})


def config_from(file: ConfigFile | None) -> RepoConfig:
    parsed = parse_config(*filter(None, [file]))
    if parsed.error:
        raise CaseError(str(parsed.error))
    return parsed.config


def run_in_parallel(work: Callable[[T], CaseResult], items: Sequence[T], jobs: int) -> Iterator[CaseResult]:
    """Yields each result as soon as it is ready."""
    pool = ThreadPoolExecutor(jobs)
    try:
        yield from (future.result() for future in as_completed([pool.submit(work, item) for item in items]))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _result_fields(review: Review, config: RepoConfig) -> dict[str, Any]:
    """Converts a review to the fields of a `CaseResult`. Findings with one root cause count once."""
    posted = inline_findings(review.findings, config)

    def saved(finding: Finding, may_block: bool) -> SavedFinding:
        same = [finding, *(other for other in review.findings if other.same_as == finding.id)]
        return SavedFinding(
            places=tuple(SavedPlace(path=f.path, line=f.line, end_line=f.end_line, side=f.side) for f in same),
            inline=finding in posted,
            blocking=may_block and any(blocks(each, config) for each in same),
            detail=finding.explanation,
            **finding.model_dump(include={"severity", "category", "title", "source"}),
        )

    return {
        "verdict": review.verdict.outcome,
        "findings": [saved(finding, True) for finding in review.findings if not finding.same_as],
        "refuted": [saved(finding, False) for finding in review.refuted],
        "failure": " ".join(dict.fromkeys(str(part.cause) for part in review.coverage.unreviewed)) or None,
    }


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
