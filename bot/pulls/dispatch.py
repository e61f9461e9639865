"""Runs a job of any kind, and waits out GitHub's bad moments on its behalf."""

import logging
from collections.abc import Callable
from typing import Any

from agents.types.message import Text
from bot import tasks
from bot.pulls import failure, review
from bot.pulls.commands import answers, handler
from bot.pulls.context import Work
from bot.pulls.publish import checks, verdict
from bot.pulls.replies import followups, reply
from bot.pulls.services import Services
from bot.tasks import Job, Running
from bot.types import NotFound, RateLimited, Unavailable

log = logging.getLogger(__name__)

ATTEMPTS = 50
"""With pauses that grow to ten minutes, they outlast an outage of six hours."""

HANDLERS: dict[type[tasks.Task], Callable[[Work, Any], None]] = {
    tasks.ReviewPull: review.review_pull,
    tasks.Interrupt: review.interrupt,
    tasks.BaseChanged: checks.reopen_checks,
    tasks.Reconsider: verdict.reconsider_pull,
    tasks.Listen: handler.listen,
    tasks.Order: handler.obey,
    tasks.Converse: reply.converse,
    tasks.Withdraw: followups.withdraw_finding,
    tasks.Reflect: followups.reflect_on_dismissal,
    tasks.Account: followups.give_account,
    tasks.Rerun: checks.rerun,
    tasks.ShareCheck: checks.share_check,
    tasks.CheckMergeGroup: checks.check_merge_group,
}
KINDS = {task.kind: task for task in HANDLERS}


def handle(job: Job, running: Running, services: Services) -> None:
    work, task = Work(job, running, services), KINDS[job.kind].model_validate(job.details)
    try:
        HANDLERS[type(task)](work, task)
    except (RateLimited, Unavailable) as error:
        if job.attempt >= ATTEMPTS:
            raise
        pause = max(error.retry_after, 1) if isinstance(error, RateLimited) else work.pause
        log.warning("%s. The job goes on in %g s", error, pause)
        work.later(task, pause)
    except NotFound as error:
        if job.number is not None and _exists(work):
            raise
        log.warning("What the job was about is gone: %s", error)


def give_up(job: Job, running: Running, services: Services, cause: Text) -> None:
    """Tells the people who are waiting for a job that keeps crashing."""
    if job.number is None or job.kind not in KINDS:
        return
    work, task = Work(job, running, services), KINDS[job.kind].model_validate(job.details)
    if isinstance(task, tasks.ReviewPull | tasks.Reconsider | tasks.Withdraw):
        failure.hold(work, cause)
    elif isinstance(task, tasks.Listen | tasks.Order | tasks.Converse):
        answers.answer(work.part("failure"), task.message, [cause])


def _exists(work: Work) -> bool:
    try:
        work.repo.pull(work.number)
    except NotFound:
        return False
    return True
