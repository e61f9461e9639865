"""Runs functions in child processes, and replaces a child that dies.

The children are forks, so they share the memory of all that the parent has imported. Unlike `multiprocessing`, this
also reaps orphans, which a container's first process must do.
"""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from typing import NoReturn

log = logging.getLogger(__name__)

FORWARDED = {signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP}
AWAITED = {*FORWARDED, signal.SIGCHLD, signal.SIGALRM}
MIN_RESTART_SECONDS = 1
"""The shortest time between two starts of the same child."""
CANNOT_START = 3
"""A child that exits with this status is not replaced, and everything stops. gunicorn uses the same number."""


class Supervisor:
    """Passes signals on to the children. SIGHUP only restarts them; the other signals also stop the supervisor."""

    def __init__(self, children: Mapping[str, Callable[[], object]], stop_seconds: int, on_stop: Callable[[], None]):
        """A child that is still running `stop_seconds` after the signal to stop is killed."""
        self._children = children
        self._stop_seconds = stop_seconds
        self._on_stop = on_stop
        self._names: dict[int, str] = {}
        self._started: dict[str, float] = {}
        self._stopping = False
        self._status = 0
        self._alive_reader, self._alive_writer = os.pipe()

    def run(self) -> int:
        """Returns an exit status when all children have stopped. Call it before starting any thread."""
        signal.signal(signal.SIGCHLD, lambda *_: None)  # without a handler, some systems discard it
        signal.pthread_sigmask(signal.SIG_BLOCK, AWAITED)
        gc.freeze()  # or each child's garbage collector would write to the shared pages, and so copy them
        for name in self._children:
            self._start(name)
        while self._names:
            number = signal.sigwait(AWAITED)
            if number == signal.SIGCHLD:
                self._reap()
            elif number == signal.SIGALRM:
                self._send(signal.SIGKILL)
            elif number == signal.SIGHUP:
                self._send(number)
            else:
                self._stop(signal.SIGTERM if number == signal.SIGTERM else signal.SIGINT)
        return self._status

    def _start(self, name: str) -> None:
        delay = max(self._started.get(name, float("-inf")) + MIN_RESTART_SECONDS - time.monotonic(), 0)
        self._started[name] = time.monotonic() + delay
        if (pid := os.fork()) == 0:
            self._run_child(name, delay)
        self._names[pid] = name

    def _run_child(self, name: str, delay: float) -> NoReturn:
        status = 1
        try:
            os.close(self._alive_writer)
            threading.Thread(target=self._stop_when_orphaned, daemon=True).start()
            for number in AWAITED:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, AWAITED)
            time.sleep(delay)
            self._children[name]()
            status = 0
        except SystemExit as error:
            status = error.code if isinstance(error.code, int) else int(error.code is not None)
        except Exception:
            log.critical("The %s process failed", name, exc_info=True)
        finally:
            os._exit(status)

    def _stop_when_orphaned(self) -> None:
        os.read(self._alive_reader, 1)  # returns when the supervisor dies, as nothing else holds the other end
        os.kill(os.getpid(), signal.SIGTERM)

    def _reap(self) -> None:
        while self._names:
            pid, wait_status = os.waitpid(-1, os.WNOHANG)
            if not pid:
                return
            name, status = self._names.pop(pid, None), os.waitstatus_to_exitcode(wait_status)
            if name is None or self._stopping:
                continue
            if status == CANNOT_START:
                self._status = status
                self._stop(signal.SIGTERM)
            else:
                log.warning("The %s process ended with status %d. Starting another", name, status)
                self._start(name)

    def _stop(self, number: int) -> None:
        if not self._stopping:
            self._stopping = True
            self._on_stop()
            signal.alarm(self._stop_seconds)
        self._send(number)

    def _send(self, number: int) -> None:
        for pid in self._names:
            os.kill(pid, number)
