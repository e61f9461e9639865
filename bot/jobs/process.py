"""The life of a process that runs jobs."""

import logging
import os
import threading
from collections.abc import Callable
from typing import NoReturn

from bot.jobs.chores import Chores
from bot.jobs.work import Jobs
from bot.jobs.worker import Worker
from bot.metrics import FLUSH_SECONDS
from bot.repeat import repeat
from bot.runtime import Runtime

log = logging.getLogger(__name__)

CHORE_SECONDS = 15


def work(runtime: Runtime, wait_for_stop: Callable[[], None]) -> NoReturn:
    """Works until `wait_for_stop` returns, drains, and ends the process."""
    worker, chores, stopping = Worker(runtime, Jobs(runtime)), Chores(runtime), threading.Event()
    status = 0
    try:
        worker.start()
        for chore in (chores.make_up_deliveries, chores.expire, chores.heed_new_budgets):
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
