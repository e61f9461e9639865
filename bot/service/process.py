"""The life of a process that runs jobs, and the handler that it gives them to."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from agents.types.message import Message
from bot.monitoring.metrics import FLUSH_SECONDS
from bot.pulls import dispatch
from bot.queue.worker import Worker
from bot.repeat import repeat
from bot.service import uninstall
from bot.service.maintenance import Maintenance
from bot.service.runtime import Runtime
from bot.tasks import Job, JobControl

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServiceJobHandler:
    runtime: Runtime

    def ready(self) -> bool:
        return self.runtime.has_app()

    def handle(self, job: Job, control: JobControl) -> None:
        if job.kind == uninstall.KIND:
            uninstall.uninstall(job, control, self.runtime)
        else:
            dispatch.handle(job, control, self.runtime.services())

    def give_up(self, job: Job, control: JobControl, cause: Message) -> None:
        if job.kind != uninstall.KIND:
            dispatch.give_up(job, control, self.runtime.services(), cause)

    def after_deletion(self, job: Job, control: JobControl) -> None:
        control.enqueue(uninstall.late_sweep(job.repository.installation))


CHORE_SECONDS = 15


def run_worker(runtime: Runtime, wait_for_stop: Callable[[], None]) -> NoReturn:
    """Works until `wait_for_stop` returns, drains, and ends the process."""
    worker = Worker(runtime.settings(), runtime.database, runtime.queue, runtime.metrics, ServiceJobHandler(runtime))
    maintenance, stopping = Maintenance(runtime), threading.Event()
    status = 0
    try:
        worker.start()
        for chore in (maintenance.make_up_deliveries, maintenance.expire, maintenance.heed_new_budgets):
            repeat(chore, CHORE_SECONDS, stopping)
        repeat(runtime.metrics.flush, FLUSH_SECONDS, stopping)
        if runtime.has_app():
            runtime.services()  # so that the first review does not wait for them
        else:
            log.warning("No GitHub App is set up yet, so no job will run")
        wait_for_stop()
        stopping.set()
        worker.stop(runtime.settings().drain_seconds)
        runtime.metrics.flush()
    except Exception:
        log.critical("The worker failed", exc_info=True)
        status = 1
    finally:
        os._exit(status)  # an ordinary exit would wait for the jobs that are now another worker's
