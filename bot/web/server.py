"""gunicorn with two children: one answers HTTP, the other runs jobs.

Apart, a review's CPU never delays an acknowledgement. As forks of a parent that has imported everything, they share
most of their memory, and gunicorn replaces either within a second of its death.
"""

import logging
import os
import select
import threading
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.glogging import Logger
from gunicorn.workers.gthread import ThreadWorker

from bot import web
from bot.monitoring.metrics import FLUSH_SECONDS
from bot.queue.inbox import WakeupPipe
from bot.repeat import repeat
from bot.service.process import run_worker
from bot.service.runtime import WEB_CONNECT_TIMEOUT, Runtime
from bot.web import auth
from config.settings import Settings

log = logging.getLogger(__name__)

JOB_NICENESS = 5
"""When the cores are all busy, the receiver goes first."""


class Server(BaseApplication):  # type: ignore[misc]
    """Not gunicorn's `Application`, which reads a config file from the current directory and imports from there."""

    def __init__(self, settings: Settings, host: str, port: int) -> None:
        self.settings = settings
        self.wakeup = WakeupPipe()
        self._address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": self._address,
            "workers": 2,
            "worker_class": Child,
            "threads": 16,
            "timeout": 120,
            "graceful_timeout": round(self.settings.drain_seconds) + 4,
            "logger_class": UnconfiguredLogger,
            "control_socket_disable": True,
            "when_ready": _announce,
            "pre_fork": _assign_role,
        }
        for name, value in options.items():
            self.cfg.set(name, value)


class UnconfiguredLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Leaves gunicorn's log as `bot.monitoring.logs` has set it up."""


class Child(ThreadWorker):  # type: ignore[misc]
    runs_jobs = False

    def load_wsgi(self) -> None:
        if not self.runs_jobs:
            self.runtime = Runtime(self.app.settings, WEB_CONNECT_TIMEOUT, self.app.wakeup)
            self.wsgi: Flask = web.build(self.runtime)

    def run(self) -> None:
        if self.runs_jobs:
            for listener in self.sockets:
                listener.close()
            os.nice(JOB_NICENESS)
            run_worker(Runtime(self.app.settings, wakeup=self.app.wakeup), self._wait_for_stop)
        repeat(self.runtime.metrics.flush, FLUSH_SECONDS, threading.Event())
        super().run()
        self.runtime.metrics.flush()

    def _wait_for_stop(self) -> None:
        while self.alive and self.is_parent_alive():
            self.notify()
            if select.select([self.PIPE[0]], [], [], 1)[0]:  # a signal writes to it
                os.read(self.PIPE[0], 64)


def _announce(arbiter: Arbiter) -> None:
    log.info("Listening at %s", ", ".join(map(str, arbiter.LISTENERS)))
    auth.announce(arbiter.app.settings, str(arbiter.LISTENERS[0]))


def _assign_role(arbiter: Arbiter, child: Child) -> None:
    """The newest sibling decides: on SIGHUP, gunicorn starts a new pair before it stops the old one."""
    newest = max(arbiter.WORKERS.values(), key=lambda sibling: sibling.age, default=None)
    child.runs_jobs = newest is not None and not newest.runs_jobs
