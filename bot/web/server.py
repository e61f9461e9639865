"""What `diffjury serve` runs: a supervisor with two children, gunicorn for HTTP and a worker for jobs.

They are separate processes so that a review's CPU use never delays the answer to a webhook.
"""

import logging
import os
import signal
import socket
import threading
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from bot import web
from bot.monitoring.metrics import FLUSH_SECONDS
from bot.queue.inbox import WakeupPipe
from bot.repeat import repeat
from bot.service.process import run_worker
from bot.service.runtime import WEB_CONNECT_TIMEOUT, Runtime
from bot.service.supervisor import Supervisor
from bot.web import auth
from config.settings import Settings

log = logging.getLogger(__name__)

JOB_NICENESS = 5
"""When all cores are busy, the receiver goes first."""
HANG_SECONDS = 120
"""A process whose main thread does not run for this long is killed and replaced."""


def serve(settings: Settings, listener: socket.socket) -> int:
    """Runs until a signal stops it, and returns the exit status. The port stays open while a child is replaced."""
    listener.listen()
    host, port = listener.getsockname()[:2]
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("Listening at %s", address)
    auth.announce(settings, address)
    wakeup, stop_seconds = WakeupPipe(), round(settings.drain_seconds) + 4

    def run_web() -> None:
        WebServer(settings, listener.detach(), wakeup, stop_seconds - 1).run()

    def run_jobs() -> None:
        listener.close()
        os.nice(JOB_NICENESS)
        run_worker(Runtime(settings, wakeup=wakeup), (signal.SIGTERM, signal.SIGHUP), HANG_SECONDS)

    return Supervisor({"web": run_web, "job": run_jobs}, stop_seconds, on_stop=listener.close).run()


class WebServer(BaseApplication):  # type: ignore[misc]
    """Not gunicorn's `Application`, which reads a config file from the current directory and imports from there."""

    def __init__(self, settings: Settings, listener: int, wakeup: WakeupPipe, stop_seconds: int) -> None:
        self._settings = settings
        self._listener = listener
        self._wakeup = wakeup
        self._stop_seconds = stop_seconds
        self._runtime: Runtime | None = None
        super().__init__()

    def load_config(self) -> None:
        options = {
            "bind": f"fd://{self._listener}",
            "workers": 1,
            "worker_class": "gthread",
            "threads": 16,
            "timeout": HANG_SECONDS,
            "graceful_timeout": self._stop_seconds,
            "logger_class": UnconfiguredLogger,
            "control_socket_disable": True,
            "worker_exit": lambda arbiter, worker: self._flush_metrics(),
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        """gunicorn calls this in its worker process, after the fork."""
        self._runtime = Runtime(self._settings, WEB_CONNECT_TIMEOUT, self._wakeup)
        repeat(self._runtime.metrics.flush, FLUSH_SECONDS, threading.Event())
        return web.build(self._runtime)

    def _flush_metrics(self) -> None:
        if self._runtime:
            self._runtime.metrics.flush()


class UnconfiguredLogger(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        """Leaves gunicorn's log as `bot.monitoring.logs` has set it up."""
