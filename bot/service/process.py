"""The process that runs jobs: starts the worker and the periodic tasks, and stops on a signal."""

import logging
import os
import signal
import threading
from collections.abc import Iterable
from typing import NoReturn

from agents.files import parser_process
from bot.monitoring.metrics import FLUSH_SECONDS
from bot.queue.inbox import WakeupPipe
from bot.queue.worker import Worker
from bot.repeat import repeat
from bot.service.dispatch import Dispatcher
from bot.service.maintenance import Maintenance
from bot.service.runtime import Runtime

log = logging.getLogger(__name__)

MAINTENANCE_SECONDS = 15


def run_worker(runtime: Runtime, stop_signals: Iterable[int], hang_seconds: int = 0) -> NoReturn:
    """Runs jobs until one of the signals arrives, lets the running ones finish, and ends the process.

    With `hang_seconds`, SIGALRM kills the process if its main thread cannot run for that long, as when a job holds the
    GIL.
    """
    parser_process.start()
    stop = WakeupPipe()  # unlike an Event, it takes no lock, so a signal handler may use it
    for number in stop_signals:
        signal.signal(number, lambda *_: stop.notify())
    worker = Worker(runtime.settings(), runtime.database, runtime.queue, runtime.metrics, Dispatcher(runtime))
    maintenance, stopping = Maintenance(runtime), threading.Event()
    status = 0
    try:
        worker.start()
        for task in (
            maintenance.recover_deliveries,
            maintenance.finish_checks,
            maintenance.expire,
            maintenance.resume_after_budget_change,
        ):
            repeat(task, MAINTENANCE_SECONDS, stopping)
        repeat(runtime.metrics.flush, FLUSH_SECONDS, stopping)
        if runtime.has_app():
            runtime.services()  # built now, so that the first review does not wait
        else:
            log.warning("No GitHub App is set up yet, so no job will run")
        while not stop.wait(1):
            signal.alarm(hang_seconds)
        signal.alarm(0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait for the jobs
        stopping.set()
        worker.stop(runtime.settings().drain_seconds)
        runtime.metrics.flush()
    except Exception:
        log.critical("The worker failed", exc_info=True)
        status = 1
    finally:
        os._exit(status)  # a normal exit would wait for unfinished jobs, which another worker now takes over
