"""One start of one job, and what becomes of the job if it goes wrong."""

import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import sqlalchemy as sa

from agents.types.message import Message, text
from bot.monitoring import logs
from bot.monitoring.metrics import Metrics
from bot.queue.inbox import Inbox
from bot.queue.queue import Queue
from bot.queue.queued_job import QueuedJob
from bot.tasks import Job, JobControl, Keep, Superseded

log = logging.getLogger(__name__)
T = TypeVar("T")

MAX_CRASHES = 5
MAX_DEATHS = 3
"""Starts in a row that its process did not outlive. Each counts as a crash."""
MAX_RERUNS = 50
"""About a day of trying. It then waits among the failed jobs for the operator."""


class JobHandler(Protocol):
    """What jobs mean."""

    def ready(self) -> bool:
        """Until it is, jobs wait."""

    def handle(self, job: Job, control: JobControl) -> None: ...

    def give_up(self, job: Job, control: JobControl, cause: Message) -> None:
        """Tells the pull request that the job keeps crashing."""

    def after_deletion(self, job: Job, control: JobControl) -> None:
        """Cleans up after a job that was deleted from the queue while it ran."""


@dataclass(frozen=True)
class WorkerContext:
    """What a worker and its jobs use."""

    queue: Queue
    inbox: Inbox
    metrics: Metrics
    retry_seconds: float


class Execution:
    """The `JobControl` of one start."""

    def __init__(self, queued_job: QueuedJob, worker: str, context: WorkerContext, handler: JobHandler) -> None:
        self.id = queued_job.id
        self._ticket = queued_job
        self._context = context
        self._handler = handler
        claim = _patiently(lambda: context.queue.claim(self.id))
        self._starts = claim[1] if claim else 0
        self._claim = (worker, self._starts)

    def checkpoint(self) -> None:
        if _patiently(lambda: self._context.queue.claim(self.id)) != self._claim:
            raise Superseded

    def enqueue(self, job: Job, delay: float = 0) -> None:
        _patiently(lambda: self._context.inbox.put([job], delay))

    def cancel(self, lane: str, unless: Keep) -> None:
        _patiently(lambda: self._context.queue.cancel(self._ticket.job.repository, lane, unless))

    def run(self) -> str | None:
        """Returns why the job has failed for good, if it has."""
        job, metrics, started = self._ticket.job, self._context.metrics, time.time()
        metrics.job_wait.observe(max(started - self._ticket.due, 0))
        with logs.about(delivery=job.delivery, job=job.kind, repository=job.repository.full_name, number=job.number):
            try:
                outcome, failure = self._attempt()
            except Superseded:
                outcome, failure = "superseded", None
            seconds = time.time() - started
            log.info("Job ended", extra={"fields": {"outcome": outcome, "seconds": round(seconds, 3)}})
            if not _patiently(lambda: self._context.queue.knows(self.id)):
                self._handler.after_deletion(job, self)
        metrics.jobs.labels(job.kind, outcome).inc()
        metrics.job_duration.observe(seconds)
        return failure

    def _attempt(self) -> tuple[str, str | None]:
        queued_job = self._ticket
        if not self._starts:
            raise Superseded
        if self._starts > MAX_DEATHS:
            # It may be what kills the process, or only have been beside it. A pause of random length tells them apart.
            log.error("The job's process died %d times", MAX_DEATHS)
            return self._put_off(MAX_DEATHS, "It kept killing its worker")
        try:
            if queued_job.crashes < MAX_CRASHES:
                self._handler.handle(queued_job.job, self)
                return "done", None
            cause = text("The review was interrupted {count} times in a row.", count=queued_job.crashes)
            self._handler.give_up(queued_job.job, self, cause)
            return "failed", queued_job.error
        except Exception as error:
            pause = getattr(error, "retry_after", None)
            log.log(logging.WARNING if pause else logging.ERROR, "The job did not finish", exc_info=True)
            return self._put_off(0 if pause else 1, logs.describe(error), pause)

    def _put_off(self, crashes: int, error: str, pause: float | None = None) -> tuple[str, str | None]:
        if self._ticket.reruns >= MAX_RERUNS:
            return "failed", error
        crashes += self._ticket.crashes
        if self._ticket.crashes < MAX_CRASHES <= crashes:
            pause = 0  # all that is left is to say so
        elif not pause:
            pause = backoff(crashes, self._context.retry_seconds)
        again = QueuedJob(
            job=self._ticket.job, due=time.time() + pause, reruns=self._ticket.reruns + 1, crashes=crashes, error=error
        )
        self.checkpoint()
        _patiently(lambda: self._context.inbox.put_queued([again]))
        return "put_off", None


def backoff(crashes: int, retry_seconds: float) -> float:
    """By default about 2, 6, 18 and 54 seconds, and so on up to half an hour."""
    return retry_seconds * min(3.0 ** (crashes - 1) / 30, 30) * random.uniform(0.5, 1.5)


def _patiently(action: Callable[[], T]) -> T:
    """Nothing about a job can be decided without the database, so an outage is waited out, however long."""
    while True:
        try:
            return action()
        except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError):
            log.warning("Waiting for the database", exc_info=True)
            time.sleep(1)
