"""Works out what a pull request's page shows: its check, findings, files and history."""

from dataclasses import dataclass
from typing import Literal, get_args

from agents.types.finding import Finding
from agents.types.review import Review
from bot.pulls.publish.checks import worst_of
from bot.store.events import Event
from bot.store.pull_state import FindingStatus, PullState, Stage
from bot.store.pulls import PullStore
from bot.store.runs import SUPERSEDED_ERROR, RunRecord
from bot.tasks import ReviewPull


@dataclass(frozen=True)
class CheckState:
    conclusion: str
    """GitHub's word for it, or `in_progress`, `none`, `unsent` or `closed`."""
    decided_by: int | None = None
    """Another pull request with the same commit, if the check shows that one's worse verdict."""


def check_state(store: PullStore, number: int, state: PullState) -> CheckState:
    if state.stage is Stage.REVIEWING:
        return CheckState("in_progress")
    if state.stage is Stage.PENDING:
        return CheckState("unsent")
    if not state.open:
        return CheckState("closed")  # GitHub keeps the last check, but its conclusion is no longer stored
    if not state.conclusion:
        return CheckState("none")
    other, worst = worst_of(store.conclusions_at(state.head) | {number: state.conclusion})
    return CheckState(worst, other if worst != state.conclusion else None)


def sorted_findings(state: PullState) -> list[tuple[Finding, FindingStatus]]:
    """Open findings first, and the most severe first among those with one status."""
    order = get_args(FindingStatus)
    return sorted(state.findings.values(), key=lambda each: (order.index(each[1]), -each[0].severity.rank))


@dataclass(frozen=True)
class FileRow:
    path: str
    status: Literal["unread", "excused", "reviewed"]
    reason: str = ""


def file_rows(review: Review) -> list[FileRow]:
    """Every changed file, starting with those that were not read."""
    coverage = review.coverage
    return [
        *(FileRow(path, "unread", str(cause)) for path, cause in sorted(coverage.failed.items())),
        *(FileRow(path, "reviewed") for path in coverage.reviewed),
        *(FileRow(skip.path, "excused", str(skip.reason)) for skip in coverage.skipped),
    ]


def history(runs: list[RunRecord], events: list[Event]) -> list[RunRecord | Event]:
    """Newest first."""
    entries: list[RunRecord | Event] = [*runs, *events]
    return sorted(entries, key=lambda entry: entry.at if isinstance(entry, Event) else entry.started, reverse=True)


def run_outcomes(runs: list[RunRecord], state: PullState) -> dict[int | None, str]:
    """What became of each of a pull request's runs, by id. They are given newest first."""
    newest_review = next((run for run in runs if run.job.kind == ReviewPull.kind), None)
    return {run.id: _outcome(run, state, is_newest=run is newest_review) for run in runs}


def _outcome(run: RunRecord, state: PullState, *, is_newest: bool) -> str:
    if run.published and run.verdict:
        return run.verdict
    if run.job.kind != ReviewPull.kind:
        return "failed" if run.error else "conversation"
    if state.current and state.current.run == run.id:
        return "pending"
    if run.verdict or run.error == SUPERSEDED_ERROR:
        return "overtaken"
    if run.error:
        return "failed"
    return "reviewing" if is_newest and state.under_way == run.job.delivery else "interrupted"
