"""Runs the handler for each kind of job, and retries while GitHub is down or rate-limited."""

import logging
from collections.abc import Callable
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
from bot.store.repositories import note_repository
from bot.tasks import Job, JobControl
from bot.types import NotFound, RateLimited, Unavailable

log = logging.getLogger(__name__)


HANDLERS: dict[type[tasks.Task], Callable[[JobContext, Any], None]] = {
    tasks.ReviewPull: review.run_review_job,
    tasks.Interrupt: review.interrupt,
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


def handle(job: Job, control: JobControl, services: Services) -> None:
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


def give_up(job: Job, control: JobControl, services: Services, cause: Message) -> None:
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
