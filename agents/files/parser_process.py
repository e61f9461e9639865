"""Runs the functions that parse a pull request's files in child processes, under limits of time and memory.

The parsers are native code, and some input aborts them or keeps them busy for hours. Here that fails only one call.

A process with threads cannot safely fork, and a new interpreter needs half a second. So one small server process,
which has no threads, forks the children. A child answers calls until it has been idle for a minute.
"""

import gc
import os
import resource
import signal
import socket
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn, ParamSpec, TypeVar

from agents.files.linter_process import NotStarted, ProgramFailed
from agents.types.message import text
from agents.workflow.stopping import stop_if_unwanted

P = ParamSpec("P")
T = TypeVar("T")

CPU_SECONDS = 30.0
"""For one call. A busy machine does not use it up, as it would a limit on elapsed time."""
WAIT_SECONDS = 600
"""For a child that uses no CPU and does not answer either."""
MEMORY_BYTES = 1 << 30
IDLE_SECONDS = 60
QUICK_CALLS_AT_ONCE = 2
QUICK_SECONDS = 0.5
"""A call that takes longer stops counting toward `QUICK_CALLS_AT_ONCE`, so that no other review waits for it."""


class ParserFailed(ProgramFailed):
    """The child died or passed a limit."""

    def __init__(self) -> None:
        cause = text(
            "The parser crashed on this file, or ran out of time or memory. "
            "Simplify the file, or have a person review it."
        )
        super().__init__(cause)


def in_child_process(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a module-level function run in a child. It may then raise `ParserFailed`.

    Its arguments, result and errors must be picklable, and it must not call another such function.
    """

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        outcome: T | Exception = _children.call((call, arguments, keywords, CPU_SECONDS, MEMORY_BYTES))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    return call


def start() -> None:
    """Starts the server as a fork, which shares this process's memory. Call it before starting threads.

    Otherwise, or if the server is killed, it starts as a new interpreter when it is first needed.
    """
    _children.server.start_as_fork()


class _Server:
    """The parent's end of the server. The server and the idle children exit when the parent does."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._pid = 0
        self._lock = threading.Lock()

    def start_as_fork(self) -> None:
        if self._socket is None:
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._pid = os.fork()
                if not self._pid:
                    os.dup2(theirs.fileno(), 0)
                    serve()

    def new_child(self) -> Connection:
        ours, theirs = Pipe()
        with theirs, self._lock:
            if self._socket:
                with suppress(ConnectionError):
                    socket.send_fds(self._socket, [b"."], [theirs.fileno()])
                    return ours
                self._socket.close()
                self._socket = None
                os.waitpid(self._pid, 0)
            socket.send_fds(self._start_as_interpreter(), [b"."], [theirs.fileno()])
        return ours

    def _start_as_interpreter(self) -> socket.socket:
        """With `-I`, it imports nothing from the current folder, which may be a checkout of the change."""
        code = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as module; module.serve()"
        command = [sys.executable, "-I", "-c", code, *sys.path]
        ours, theirs = socket.socketpair()
        with theirs:
            as_input = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
            self._pid = os.posix_spawn(sys.executable, command, os.environ, file_actions=as_input)
        self._socket = ours
        return ours


class _Children:
    def __init__(self) -> None:
        self.server = _Server()
        self._idle: deque[Connection] = deque()
        self._quick_calls = threading.Semaphore(QUICK_CALLS_AT_ONCE)

    def call(self, request: object) -> Any:
        stop_if_unwanted()
        with self._quick_calls:
            child, pid = self._send(request)
            if child.poll(QUICK_SECONDS):
                return self._receive(child)
        try:
            _wait_for(child)
        except BaseException:
            child.close()
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            raise
        return self._receive(child)

    def _send(self, request: object) -> tuple[Connection, int]:
        """Returns the child that took the request, and its process id. Idle children may have exited meanwhile."""
        with suppress(IndexError):
            while True:
                with suppress(EOFError, OSError):
                    return _hand_over(request, self._idle.pop())
        try:
            return _hand_over(request, self.server.new_child())
        except (EOFError, OSError) as error:
            cause = text("{tool} could not be started: {why}.", tool="ast-grep", why=type(error).__name__)
            raise NotStarted(cause) from error

    def _receive(self, child: Connection) -> Any:
        try:
            outcome = child.recv()
        except (EOFError, OSError):
            child.close()
            raise ParserFailed from None
        self._idle.append(child)
        return outcome


def _hand_over(request: object, child: Connection) -> tuple[Connection, int]:
    child.send(request)
    return child, child.recv()


def _wait_for(child: Connection) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while not child.poll(QUICK_SECONDS):
        stop_if_unwanted()
        if time.monotonic() > deadline:
            raise ParserFailed


_children = _Children()


def serve() -> NoReturn:
    """The server: forks a child for each connection that arrives on standard input."""
    try:
        os.setsid()  # so that the service's shutdown signal does not fail the reviews that are finishing
        gc.freeze()  # or the garbage collector would copy the shared pages, and close files by their old numbers
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for output in (1, 2):  # a parser's crash message may quote a secret
            os.dup2(nowhere, output)
        for name in os.listdir("/dev/fd"):  # noqa: PTH208
            with suppress(OSError):
                if int(name) > 2:
                    os.close(int(name))
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the system then reaps the children
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        parent = socket.socket(fileno=0)
        while received := socket.recv_fds(parent, 1, 1)[1]:
            with Connection(received[0]) as connection:
                if not os.fork():
                    parent.close()
                    _answer_calls(connection)
                    break
    finally:
        os._exit(0)


def _answer_calls(parent: Connection) -> None:
    _, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
    while parent.poll(IDLE_SECONDS):
        function, arguments, keywords, seconds, memory = parent.recv()
        parent.send(os.getpid())
        with suppress(ValueError):  # the system's own limit is lower or, as on macOS, it has none
            resource.setrlimit(resource.RLIMIT_DATA, (memory, hard_limit))
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal kills the process, even in native code
        try:
            outcome = function.__wrapped__(*arguments, **keywords)
        except MemoryError:
            return
        except Exception as error:  # noqa: BLE001 - the parent raises it again
            error.add_note(f"In the child process:\n{''.join(traceback.format_tb(error.__traceback__))}")
            outcome = error
        parent.send(outcome)
        signal.setitimer(signal.ITIMER_PROF, 0)
