"""The check run: started first, completed last, and never left in progress."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from contextlib import suppress

from agents.types.message import Message, text
from agents.types.review import Conclusion
from bot.github.webhooks import MERGE_GROUP
from bot.pulls.context import JobContext
from bot.render.summary import check_notice
from bot.store.pull_state import PullState
from bot.tasks import BaseChanged, CheckMergeGroup, Rerun, ReviewPull, ShareCheck
from bot.types import CheckButton, CheckOutput, GitHubError, NotPermitted, Pull

log = logging.getLogger(__name__)

BEST_FIRST: list[Conclusion | None] = ["success", "neutral", None, "action_required", "failure"]


class Check:
    """One job's dealings with a pull request's check.

    The record names each commit before a run is started on it, so the next job finds the run even if this one dies.
    """

    def __init__(self, context: JobContext, state: PullState) -> None:
        self._work, self._record = context, state
        self._started: Future[int] | None = None

    @property
    def remarks(self) -> list[Message]:
        error = self._started and self._started.exception()
        if not isinstance(error, NotPermitted):
            return []
        return [text("There is no check run: the App needs the permission to write checks. {error}", error=str(error))]

    def take_up(self, pull: Pull) -> None:
        """Turns the record to the pull request as it is now."""
        state = self._record
        if state.conclusion and len(self._work.store.conclusions_at(state.head)) > 1:
            state.unfinished |= {state.head}  # its verdict there no longer counts for the others
        state.head, state.base_ref, state.open = pull.head, pull.base_ref, pull.open
        state.settled, state.conclusion = False, None

    def start(self, pull: Pull, pool: Executor) -> None:
        """Unless this job has started it already. The review does not wait for it."""
        if self._started:
            return
        self.take_up(pull)
        state, left = self._record, self._record.unfinished
        state.unfinished, state.under_way = left | {state.head}, self._work.job.delivery
        self._work.save(state)
        self._started = pool.submit(self._start, left)

    def complete(self, conclusion: Conclusion, output: CheckOutput, actions: Sequence[CheckButton] = ()) -> None:
        context, state = self._work, self._record
        state.conclusion = conclusion
        context.save(state)
        number, worst = worst_of(context.store.conclusions_at(state.head))
        if worst != conclusion:
            output, actions = _shared_output(state.language, number), ()
        try:
            run = self._run()
            context.control.checkpoint()
            if run is None:
                context.repo.create_check(state.head, output, worst, external_id=str(context.number), actions=actions)
            else:
                context.repo.update_check(run, output, worst, actions=actions)
        except NotPermitted as error:
            log.warning("The check run could not be written: %s", error)
        self._finish(settled=True)

    def cancel(self, *, settled: bool) -> None:
        """For a change that will get no verdict."""
        with suppress(NotPermitted):
            if (run := self._run()) is not None:
                self._cancel(run)
        self._finish(settled)

    def cancel_if_stale(self) -> None:
        """A cancelled job's last act, for a run that it began too late for the next job to find.

        While the commit is still the head, the run is left for the job that takes this one's place.
        """
        with suppress(GitHubError):
            pull = self._work.repo.pull(self._work.number)
            if pull.head != self._record.head or not pull.open:
                for run in self._in_progress(self._record.head):
                    self._cancel(run)

    def _start(self, left: Iterable[str]) -> int:
        context, state = self._work, self._record
        if (run := self._adopt(left)) is not None:
            return run
        output = check_notice(state.language, text("Reviewing"))
        return context.repo.create_check(state.head, output, external_id=str(context.number)).id

    def _run(self) -> int | None:
        """The run in progress on the head, if there is one. A start that failed may have made it all the same."""
        if self._started and not self._started.exception():
            return self._started.result()
        return self._adopt(self._record.unfinished)

    def _adopt(self, commits: Iterable[str]) -> int | None:
        """Of the runs that earlier jobs left in progress, returns one on the head and cancels the rest."""
        kept = None
        for commit in commits:
            for run in self._in_progress(commit):
                if kept is None and commit == self._record.head:
                    kept = run
                else:
                    self._cancel(run)
        return kept

    def _in_progress(self, commit: str) -> list[int]:
        runs = self._work.repo.checks(commit)
        return [run.id for run in runs if not run.completed and run.external_id == str(self._work.number)]

    def _cancel(self, run: int) -> None:
        output = check_notice(self._record.language, text("Stopped: the pull request changed or was closed"))
        self._work.repo.update_check(run, output, "cancelled")

    def _finish(self, settled: bool) -> None:
        context, state = self._work, self._record
        touched = state.unfinished | {state.head}
        state.unfinished, state.under_way, state.settled = frozenset(), None, settled
        context.save(state)
        for commit in touched:
            if context.store.conclusions_at(commit).keys() - {context.number}:
                context.part(f"{context.number}.{context.job.kind}.{context.job.attempt}").enqueue(
                    ShareCheck(commit=commit), None
                )


def worst_of(conclusions: Mapping[int, Conclusion | None]) -> tuple[int, Conclusion]:
    """The pull request whose verdict a shared commit shows. While one is unreviewed, the commit does not pass."""
    number = max(conclusions, key=lambda number: BEST_FIRST.index(conclusions[number]))
    return number, conclusions[number] or "action_required"


def share_check(context: JobContext, task: ShareCheck) -> None:
    """GitHub heeds a commit's newest run, whichever pull request it came from. This makes that one the right one."""
    shared = context.store.conclusions_at(task.commit)
    if shared and None not in shared.values():  # otherwise the last to finish asks again
        number, worst = worst_of(shared)
        output = _shared_output(context.store.load(number).language, number)
        context.control.checkpoint()
        context.repo.create_check(task.commit, output, worst, external_id=str(number))


def reopen_checks(work: JobContext, task: BaseChanged) -> None:
    """Puts a check that passes, or soon may, back in progress, and then asks for the review that will complete it."""
    for number in work.store.pulls_into(task.branch) if task.branch else [work.number]:
        record = work.store.load(number)
        if record.open and (record.conclusion in ("success", "neutral") or record.under_way):
            output = check_notice(record.language, text("The base changed, so this waits for a new review"))
            work.control.checkpoint()
            with suppress(GitHubError):  # the review must be asked for all the same
                work.repo.create_check(record.head, output, external_id=str(number))
        work.enqueue(ReviewPull(trigger="base_changed", head=record.head or None), number)


def rerun(context: JobContext, task: Rerun) -> None:
    """GitHub shows the button to writers only."""
    known = [context.job.number] if context.job.number else context.store.conclusions_at(task.commit)
    for number in known or [pull.number for pull in context.repo.pulls_at(task.commit)]:
        context.enqueue(ReviewPull(trigger="asked"), number)


def check_merge_group(context: JobContext, task: CheckMergeGroup) -> None:
    """A queue admits a pull request only once its required checks pass, and then waits for them on its own commit."""
    output = check_notice("en", text("Each pull request is reviewed before it joins the merge queue"))
    context.control.checkpoint()
    context.repo.create_check(task.commit, output, "success", external_id=MERGE_GROUP)


def _shared_output(language: str, number: int) -> CheckOutput:
    body = text("A check belongs to a commit, so it shows the worst verdict of the open pull requests that have it.")
    return check_notice(language, text("See pull request #{number}", number=number), body)
