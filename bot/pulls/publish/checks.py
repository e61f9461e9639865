"""The check run. It is started first, completed last, and never left in progress."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, wait
from contextlib import contextmanager, suppress
from functools import partial

from agents.llm.model import Model, Progress
from agents.types.message import Message, text
from agents.types.review import Conclusion
from agents.workflow.flow import in_background
from bot.github.webhooks import MERGE_GROUP
from bot.pulls.context import JobContext
from bot.render.summary import check_notice
from bot.store.pull_state import PullState, Stage
from bot.tasks import BaseChanged, CheckMergeGroup, Rerun, ReviewPull, ShareCheck, Superseded
from bot.types import CheckButton, CheckOutput, GitHubError, NotPermitted, Pull

log = logging.getLogger(__name__)

BEST_FIRST: list[Conclusion | None] = ["success", "neutral", None, "action_required", "failure"]
FIRST_PROGRESS_SECONDS, MAX_PROGRESS_SECONDS = 10, 60


class Check:
    """Starts, completes or cancels a pull request's check for one job.

    A commit is saved in the state before a run starts on it, so the next job finds that run even if this one dies.
    """

    def __init__(self, context: JobContext, state: PullState) -> None:
        self._context, self._state = context, state
        self._started: Future[int] | None = None

    @property
    def remarks(self) -> list[Message]:
        error = self._started and self._started.exception()
        if not isinstance(error, NotPermitted):
            return []
        return [text("There is no check run: the App needs the permission to write checks. {error}", error=str(error))]

    def move_to(self, pull: Pull) -> None:
        """Points the state at the pull request as it is now."""
        state = self._state
        shared = bool(state.conclusion) and len(self._context.store.conclusions_at(state.head)) > 1
        state.move_to(pull, head_is_shared=shared)

    def start(self, pull: Pull, pool: Executor) -> None:
        """Starts the check run in the background, unless this job has already done so."""
        if self._started:
            return
        self.move_to(pull)
        unfinished = self._state.unfinished
        self._state.start_review(self._context.job.delivery)
        self._context.save(self._state)
        self._started = pool.submit(self._start, unfinished)

    @contextmanager
    def showing_progress(self, model: Model | None) -> Iterator[None]:
        """Writes on the check how many of the model's answers are in, for as long as the block runs."""
        done = threading.Event()

        def report(model: Model) -> None:
            pause, shown = FIRST_PROGRESS_SECONDS, None
            while not done.wait(pause):
                pause = min(2 * pause, MAX_PROGRESS_SECONDS)
                if (progress := model.progress).asked and progress != shown:
                    with suppress(GitHubError, Superseded):  # the review meets the same error, and handles it
                        self._show(progress)
                        shown = progress

        reporting = [in_background(partial(report, model))] if model else []
        try:
            yield
        finally:
            done.set()
            wait(reporting)  # or a late report would replace the verdict's text

    def complete(self, conclusion: Conclusion, output: CheckOutput, actions: Sequence[CheckButton] = ()) -> None:
        """Completes the check. If other pull requests share the commit, it shows the worst of their conclusions."""
        context, state = self._context, self._state
        state.set_conclusion(conclusion)
        context.save(state)
        number, worst = worst_of(context.store.conclusions_at(state.head))
        if worst != conclusion:
            output, actions = _shared_output(state.language, number), ()
        try:
            run = self._current_run()
            context.control.checkpoint()
            if run is None:
                context.repo.create_check(state.head, output, worst, external_id=str(context.number), actions=actions)
            else:
                context.repo.update_check(run, output, worst, actions=actions)
        except NotPermitted as error:
            log.warning("The check run could not be written: %s", error)
            if self._started and not self._started.exception():
                return  # it is in progress on GitHub, and the state must say so for the sweep to find it
        self._finish(settled=True)

    def cancel(self, *, settled: bool) -> None:
        """Cancels the check of a change that will get no verdict."""
        with suppress(NotPermitted):
            if (run := self._current_run()) is not None:
                self._cancel(run)
        self._finish(settled)

    def cancel_if_stale(self) -> None:
        """Cancels the runs of a superseded job, which may have started too late for the next job to find.

        If the commit is still the head, its run is left for the job that replaces this one.
        """
        with suppress(GitHubError):
            pull = self._context.repo.pull(self._context.number)
            if pull.head != self._state.head or not pull.open:
                for run in self._in_progress(self._state.head):
                    self._cancel(run)

    def _start(self, unfinished: Iterable[str]) -> int:
        context, state = self._context, self._state
        if (run := self._reuse_or_cancel(unfinished)) is not None:
            return run
        output = check_notice(state.language, text("Reviewing"))
        return context.repo.create_check(state.head, output, external_id=str(context.number)).id

    def _show(self, progress: Progress) -> None:
        if not self._started:
            return
        title = text("Reviewing: {answered} of {asked} answers from the model", **progress._asdict())
        body = text("The other questions are with the model, or wait for their turn. More may follow.")
        self._context.control.checkpoint()
        self._context.repo.update_check_output(self._started.result(), check_notice(self._state.language, title, body))

    def _current_run(self) -> int | None:
        """Returns the run in progress on the head, if any. A start that failed may still have created one."""
        if self._started and not self._started.exception():
            return self._started.result()
        return self._reuse_or_cancel(self._state.unfinished)

    def _reuse_or_cancel(self, commits: Iterable[str]) -> int | None:
        """Returns one run that earlier jobs left in progress on the head, and cancels their other runs."""
        kept = None
        for commit in commits:
            for run in self._in_progress(commit):
                if kept is None and commit == self._state.head:
                    kept = run
                else:
                    self._cancel(run)
        return kept

    def _in_progress(self, commit: str) -> list[int]:
        runs = self._context.repo.checks(commit)
        return [run.id for run in runs if not run.completed and run.external_id == str(self._context.number)]

    def _cancel(self, run: int) -> None:
        output = check_notice(self._state.language, text("Stopped: the pull request changed or was closed"))
        self._context.repo.update_check(run, output, "cancelled")

    def _finish(self, settled: bool) -> None:
        context, state = self._context, self._state
        touched = state.unfinished | {state.head}
        state.finish(settled=settled)
        context.save(state)
        part = context.part(f"{context.number}.{context.job.kind}.{context.job.attempt}")
        for commit in touched:
            if context.store.conclusions_at(commit).keys() - {context.number}:
                part.enqueue(ShareCheck(commit=commit), None)


def worst_of(conclusions: Mapping[int, Conclusion | None]) -> tuple[int, Conclusion]:
    """Returns the worst conclusion and its pull request. One that is unreviewed does not pass."""
    number = max(conclusions, key=lambda number: BEST_FIRST.index(conclusions[number]))
    return number, conclusions[number] or "action_required"


def share_check(context: JobContext, task: ShareCheck) -> None:
    """Posts the worst verdict of the pull requests that share a commit, as GitHub counts only its newest run."""
    shared = context.store.conclusions_at(task.commit)
    if shared and None not in shared.values():  # otherwise the last review to finish queues this again
        number, worst = worst_of(shared)
        output = _shared_output(context.store.load(number).language, number)
        context.control.checkpoint()
        context.repo.create_check(task.commit, output, worst, external_id=str(number))


def reopen_checks(context: JobContext, task: BaseChanged) -> None:
    """After a base change, puts a passing or running check back in progress, and queues a new review."""
    for number in context.store.pulls_depending_on(task.branch) if task.branch else [context.number]:
        state = context.store.load(number)
        if state.open and (state.conclusion in ("success", "neutral") or state.stage is Stage.REVIEWING):
            output = check_notice(state.language, text("The base changed, so this waits for a new review"))
            context.control.checkpoint()
            with suppress(GitHubError):  # the review must be queued even so
                context.repo.create_check(state.head, output, external_id=str(number))
        context.enqueue(ReviewPull(trigger="base_changed", head=state.head or None), number)


def rerun(context: JobContext, task: Rerun) -> None:
    """Handles the check's Re-run button, which GitHub shows only to people with write access."""
    known = [context.job.number] if context.job.number else context.store.conclusions_at(task.commit)
    for number in known or [pull.number for pull in context.repo.pulls_at(task.commit)]:
        context.enqueue(ReviewPull(trigger="asked"), number)


def check_merge_group(context: JobContext, task: CheckMergeGroup) -> None:
    """Passes a merge queue's commit. A pull request joins the queue only after its own check has passed."""
    output = check_notice("en", text("Each pull request is reviewed before it joins the merge queue"))
    context.control.checkpoint()
    context.repo.create_check(task.commit, output, "success", external_id=MERGE_GROUP)


def _shared_output(language: str, number: int) -> CheckOutput:
    body = text("A check belongs to a commit, so it shows the worst verdict of the open pull requests that have it.")
    return check_notice(language, text("See pull request #{number}", number=number), body)
