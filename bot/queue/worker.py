"""Runs jobs on DBOS, and retries the ones that crash. A process has at most one worker."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

import sqlalchemy as sa
import tenacity
from dbos import DBOS, DBOSPortableJSONSerializer

from agents.types.message import Message, text
from bot.monitoring import logs
from bot.monitoring.metrics import Metrics
from bot.queue import retries
from bot.queue.heartbeat import Heartbeat, heartbeat_ages
from bot.queue.inbox import QueuedJob
from bot.queue.queue import APPLICATION, KILLED_WORKER, QUEUE, VERSION, WORKFLOW, Queue
from bot.repeat import repeat
from bot.store.database import Database
from bot.tasks import Job, JobControl, JobFilter, Superseded
from config.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")

TAKEOVER_SECONDS = 2
POLL_SECONDS = 0.25
QUICK_POLL_SECONDS = 0.02
"""Used once after each wake-up: a job wakes the worker as it ends, a moment before DBOS frees its partition."""


class JobHandler(Protocol):
    """Does the work of the jobs. The App's is in `bot/service/dispatch.py`."""

    def ready(self) -> bool:
        """Whether jobs can start. They wait until this is true."""

    def handle(self, job: Job, control: JobControl) -> None: ...

    def give_up(self, job: Job, control: JobControl, cause: Message) -> None:
        """Tells the pull request that the job keeps crashing."""

    def after_deletion(self, job: Job, control: JobControl) -> None:
        """Cleans up after a job that was deleted from the queue while it ran."""


class JobFailed(Exception):
    """Makes DBOS list the job as failed."""


class Worker:
    def __init__(
        self, settings: Settings, database: Database, queue: Queue, metrics: Metrics, handler: JobHandler
    ) -> None:
        self._settings = settings
        self._database = database
        self._queue = queue
        self._wakeup = queue.inbox.wakeup
        self._metrics = metrics
        self._handler = handler
        self._heartbeat = Heartbeat(database, settings.data_dir / "workers", settings.worker_expiry)
        self._draining, self._stopped = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._running: set[RunningJob] = set()
        self._live_workers = 1
        self._was_woken = True

    def start(self) -> None:
        self._heartbeat.start()
        self._heartbeat_thread = repeat(self._heartbeat.beat, self._heartbeat.period, self._stopped)
        self._launch()
        self._threads = [
            repeat(self._take_over, min(self._heartbeat.period, TAKEOVER_SECONDS), self._draining),
            repeat(self._dispatch, 0, self._draining),
        ]
        log.info("Worker started", extra={"fields": {"worker": self._heartbeat.id}})

    def stop(self, seconds: float) -> None:
        """Starts no more jobs, and gives running ones `seconds` to end. Exit the process next: that stops the rest."""
        log.info("Draining", extra={"fields": {"jobs": len(self._running)}})
        self._draining.set()
        self._wakeup.notify()
        for thread in self._threads:
            thread.join(1)
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=round(seconds))
        self._stopped.set()
        self._heartbeat_thread.join(1)
        self._heartbeat.stop()
        log.info("Worker stopped", extra={"fields": {"unfinished": len(self._running)}})

    def _launch(self) -> None:
        DBOS(
            config={
                "name": APPLICATION,
                "application_version": VERSION,
                "executor_id": self._heartbeat.id,
                "system_database_url": self._database.engine.url.render_as_string(),
                "system_database_engine": self._database.engine,
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "enable_otlp": False,
                "log_level": "WARNING",
            }
        )

        # Keep this to one step: DBOS fails a running job if an upgrade changes its steps. A job can safely restart
        # from the top, because model answers are cached and posted comments carry a mark.
        @DBOS.step(name="execute")
        def execute(stored: str) -> str | None:
            return self._execute(QueuedJob.model_validate_json(stored))

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=retries.MAX_DEATHS * 5)
        def job(stored: str) -> None:
            if failure := execute(stored):
                raise JobFailed(failure)

        DBOS.launch()

    def _execute(self, queued: QueuedJob) -> str | None:
        """Runs one job, with its log lines and metrics. Returns the reason if it has failed permanently."""
        running = RunningJob(queued, self._heartbeat.id, self._queue, self._settings.retry_seconds)
        job, started = queued.job, time.time()
        fields = {"delivery": job.delivery, "job": job.kind, "repository": job.repository.full_name}
        self._metrics.job_wait.observe(max(started - queued.due, 0))
        self._running.add(running)
        try:
            with logs.about(**fields, number=job.number):
                try:
                    outcome, failure = running.run(self._handler)
                except Superseded:
                    outcome, failure = "superseded", None
                seconds = time.time() - started
                log.info("Job ended", extra={"fields": {"outcome": outcome, "seconds": round(seconds, 3)}})
                if not _waiting_for_database(lambda: self._queue.exists(queued.id)):
                    self._handler.after_deletion(job, running)
            self._metrics.jobs.labels(job.kind, outcome).inc()
            self._metrics.job_duration.observe(seconds)
            return failure
        finally:
            self._running.discard(running)
            self._wakeup.notify()

    def _dispatch(self) -> None:
        """Waits for a wake-up or the next poll, then starts the jobs that are due."""
        just_woken = self._was_woken
        self._was_woken = self._wakeup.wait(QUICK_POLL_SECONDS if just_woken else POLL_SECONDS)
        if self._handler.ready() and not self._draining.is_set():
            any_due = self._queue.advance(self._live_workers * self._settings.worker_concurrency)
            if any_due or just_woken or self._was_woken:
                DBOS.wake_queue(QUEUE)

    def _take_over(self) -> None:
        """Puts the jobs of dead workers back in the queue."""
        busy = self._queue.busy_workers()
        ages = heartbeat_ages(self._database)
        dead = self._heartbeat.dead_workers(busy, ages)
        self._live_workers = len({*ages, self._heartbeat.id} - dead)
        if dead:
            taken = DBOS.recover_workflows(sorted(dead))
            self._heartbeat.remove_workers(dead)
            self._metrics.takeovers.inc(len(taken))
            self._wakeup.notify()
            log.warning("Took over %d jobs from %d dead workers", len(taken), len(dead))


class RunningJob:
    """A job that this worker has started. The handler gets it as its `JobControl`."""

    def __init__(self, queued: QueuedJob, worker: str, queue: Queue, retry_seconds: float) -> None:
        self.id = queued.id
        self._queued = queued
        self._queue = queue
        self._retry_seconds = retry_seconds
        claim = _waiting_for_database(lambda: queue.current_claim(self.id))
        self._starts = claim[1] if claim else 0
        self._claim = (worker, self._starts)

    def checkpoint(self) -> None:
        if _waiting_for_database(lambda: self._queue.current_claim(self.id)) != self._claim:
            raise Superseded

    def enqueue(self, job: Job, delay: float = 0) -> None:
        _waiting_for_database(lambda: self._queue.inbox.put([job], delay))

    def cancel(self, ordering_key: str, unless: JobFilter) -> None:
        _waiting_for_database(lambda: self._queue.cancel(self._queued.job.repository, ordering_key, unless))

    def run(self, handler: JobHandler) -> tuple[str, str | None]:
        """Returns the outcome, and the reason if the job has failed permanently. Raises `Superseded`."""
        queued = self._queued
        if not self._starts:
            raise Superseded
        if self._starts > retries.MAX_DEATHS:
            log.error("The job's process died %d times", retries.MAX_DEATHS)
            return self._retry_later(retries.MAX_DEATHS, KILLED_WORKER)
        try:
            if queued.crashes < retries.MAX_CRASHES:
                handler.handle(queued.job, self)
                return "done", None
            cause = text("The review was interrupted {count} times in a row.", count=queued.crashes)
            handler.give_up(queued.job, self, cause)
            return "failed", queued.error
        except Exception as error:
            pause = getattr(error, "retry_after", None)  # an error that says how long to wait is not a crash
            log.log(logging.WARNING if pause else logging.ERROR, "The job did not finish", exc_info=True)
            return self._retry_later(0 if pause else 1, logs.describe(error), pause)

    def _retry_later(self, new_crashes: int, error: str, pause: float | None = None) -> tuple[str, str | None]:
        queued = self._queued
        if queued.reruns >= retries.MAX_RERUNS:
            return "failed", error
        crashes = queued.crashes + new_crashes
        if queued.crashes < retries.MAX_CRASHES <= crashes:
            pause = 0  # the next run only reports the failure
        elif not pause:
            pause = retries.crash_pause(crashes, self._retry_seconds)
        again = QueuedJob(
            job=queued.job, due=time.time() + pause, reruns=queued.reruns + 1, crashes=crashes, error=error
        )
        self.checkpoint()
        _waiting_for_database(lambda: self._queue.inbox.put_queued([again]))
        return "put_off", None


def _waiting_for_database(action: Callable[[], T]) -> T:
    """Repeats `action` until the database answers, however long that takes: a job cannot go on or end without it."""

    def warn(state: tenacity.RetryCallState) -> None:
        log.warning("Waiting for the database", exc_info=state.outcome.exception() if state.outcome else None)

    outage = tenacity.retry_if_exception_type((sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError))
    return tenacity.Retrying(retry=outage, wait=tenacity.wait_fixed(1), before_sleep=warn)(action)
