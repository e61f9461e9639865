"""Runs jobs on DBOS. A process has at most one worker."""

import logging
import threading

from dbos import DBOS, DBOSPortableJSONSerializer

from bot.queue.execution import MAX_DEATHS, Execution, JobHandler, WorkerContext
from bot.queue.heartbeat import Heartbeat, silences
from bot.queue.queue import APPLICATION, QUEUE, VERSION, WORKFLOW
from bot.queue.queued_job import QueuedJob
from bot.repeat import repeat
from bot.store.database import Database
from config.settings import Settings

log = logging.getLogger(__name__)

TAKEOVER_SECONDS = 2
LOOK_SECONDS = 0.25
SECOND_LOOK_SECONDS = 0.02
"""A job rings the bell as it ends, a moment before DBOS frees its lane."""


class JobFailed(Exception):
    """Has DBOS file the job among the failed."""


class Worker:
    def __init__(self, settings: Settings, database: Database, context: WorkerContext, handler: JobHandler) -> None:
        self._database = database
        self._context = context
        self._handler = handler
        self._settings = settings
        self._heartbeat = Heartbeat(database, settings.data_dir / "workers", settings.worker_expiry)
        self._draining, self._stopped = threading.Event(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._running: set[Execution] = set()
        self._workers = 1
        self._rang = True

    def start(self) -> None:
        self._heartbeat.start()
        self._beating = repeat(self._heartbeat.beat, self._heartbeat.period, self._stopped)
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
        self._context.inbox.wakeup.notify()
        for thread in self._threads:
            thread.join(1)
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=round(seconds))
        self._stopped.set()
        self._beating.join(1)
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

        # One step, for good: DBOS fails a job that an upgrade gives other steps. What must not be paid for twice
        # is in the cache of answers, and what must not be posted twice carries a marker.
        @DBOS.step(name="execute")
        def execute(queued_job: str) -> str | None:
            return self._execute(QueuedJob.model_validate_json(queued_job))

        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=MAX_DEATHS * 5)
        def job(queued_job: str) -> None:
            if failure := execute(queued_job):
                raise JobFailed(failure)

        DBOS.launch()

    def _execute(self, queued_job: QueuedJob) -> str | None:
        execution = Execution(queued_job, self._heartbeat.id, self._context, self._handler)
        self._running.add(execution)
        try:
            return execution.run()
        finally:
            self._running.discard(execution)
            self._context.inbox.wakeup.notify()

    def _dispatch(self) -> None:
        second_look = self._rang
        self._rang = self._context.inbox.wakeup.wait(SECOND_LOOK_SECONDS if second_look else LOOK_SECONDS)
        if self._handler.ready() and not self._draining.is_set():
            any_due = self._context.queue.advance(self._workers * self._settings.worker_concurrency)
            if any_due or second_look or self._rang:
                DBOS.wake_queue(QUEUE)

    def _take_over(self) -> None:
        claimants = self._context.queue.claimants()
        silent = silences(self._database)
        dead = self._heartbeat.dead(claimants, silent)
        self._workers = len({*silent, self._heartbeat.id} - dead)
        if dead:
            taken = DBOS.recover_workflows(sorted(dead))
            self._heartbeat.remove_workers(dead)
            self._context.metrics.takeovers.inc(len(taken))
            self._context.inbox.wakeup.notify()
            log.warning("Took over %d jobs from %d dead workers", len(taken), len(dead))
