"""Says which function runs each kind of job. The queue's worker passes every job here."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from agents.types.message import Message
from bot import tasks
from bot.pulls import review
from bot.pulls.commands import handler
from bot.pulls.context import JobContext, Services
from bot.pulls.publish import checks, verdict
from bot.pulls.publish.replies import post_notice
from bot.pulls.replies import followups, reply
from bot.queue.retries import MAX_ATTEMPTS
from bot.service import unfinished_checks, uninstall
from bot.service.runtime import Runtime
from bot.store.repositories import note_repository
from bot.tasks import Job, JobControl
from bot.types import NotFound, RateLimited, Unavailable

log = logging.getLogger(__name__)


HANDLERS: dict[type[tasks.Task], Callable[[JobContext, Any], None]] = {
    tasks.ReviewPull: review.run_review_job,
    tasks.Interrupt: review.interrupt,
    tasks.NoteDetails: review.note_details,
    tasks.BaseChanged: checks.reopen_checks,
    tasks.Reconsider: verdict.reconsider_pull,
    tasks.ParseCommands: handler.parse_commands,
    tasks.RunCommand: handler.run_command,
    tasks.AnswerMessage: reply.answer_message,
    tasks.Withdraw: followups.withdraw_finding,
    tasks.ProposeConvention: followups.propose_convention,
    tasks.ReportDeepReview: followups.report_deep_review,
    tasks.Rerun: checks.rerun,
    tasks.ShareCheck: checks.share_check,
    tasks.CheckMergeGroup: checks.check_merge_group,
}
KINDS = {task.kind: task for task in HANDLERS}


@dataclass(frozen=True)
class Dispatcher:
    """The worker's `JobHandler`. Two kinds of job are about a whole installation, and the rest are in `HANDLERS`."""

    runtime: Runtime

    def ready(self) -> bool:
        return self.runtime.has_app()

    def handle(self, job: Job, control: JobControl) -> None:
        if job.kind == uninstall.KIND:
            uninstall.uninstall(job, control, self.runtime)
        elif job.kind == unfinished_checks.KIND:
            unfinished_checks.sweep_installation(job, self.runtime)
        else:
            run_task(job, control, self.runtime.services())

    def give_up(self, job: Job, control: JobControl, cause: Message) -> None:
        give_up_task(job, control, self.runtime.services(), cause)

    def after_deletion(self, job: Job, control: JobControl) -> None:
        control.enqueue(uninstall.repeated_uninstall_job(job.repository.installation))


def run_task(job: Job, control: JobControl, services: Services) -> None:
    """Runs a job's handler, and queues the job again while GitHub is down or rate-limited."""
    context, task = JobContext(job, control, services), KINDS[job.kind].model_validate(job.details)
    if not job.attempt:  # a later attempt may carry a name from before a rename
        note_repository(services.database, job.repository)
    try:
        HANDLERS[type(task)](context, task)
    except (RateLimited, Unavailable) as error:
        if job.attempt >= MAX_ATTEMPTS:
            raise
        pause = max(error.retry_after, 1) if isinstance(error, RateLimited) else context.pause
        log.warning("%s. The job continues in %g s", error, pause)
        context.later(task, pause)
    except NotFound as error:
        if job.number is not None and _exists(context):
            raise
        log.warning("The job's pull request or repository no longer exists: %s", error)


def give_up_task(job: Job, control: JobControl, services: Services, cause: Message) -> None:
    """Tells the people who are waiting for a job that keeps crashing."""
    if job.number is None or job.kind not in KINDS:
        return
    context, task = JobContext(job, control, services), KINDS[job.kind].model_validate(job.details)
    if isinstance(task, tasks.ReviewPull | tasks.Reconsider | tasks.Withdraw):
        review.hold_after_crash(context, cause)
    elif isinstance(task, tasks.ParseCommands | tasks.RunCommand | tasks.AnswerMessage):
        post_notice(context.part("failure"), task.message, [cause])


def _exists(context: JobContext) -> bool:
    try:
        context.repo.pull(context.number)
    except NotFound:
        return False
    return True
