"""Lets long work notice that its result is no longer wanted, without passing a callback through every function."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

CHECK_SECONDS = 1.0

_check: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


@contextmanager
def stoppable(checkpoint: Callable[[], None]) -> Iterator[None]:
    """Makes `stop_if_unwanted` call `checkpoint`, at most once in `CHECK_SECONDS`. That raises to stop the work."""
    checked = time.monotonic()

    def check() -> None:
        nonlocal checked
        if time.monotonic() - checked >= CHECK_SECONDS:
            checkpoint()
            checked = time.monotonic()

    outer = _check.set(check)
    try:
        yield
    finally:
        _check.reset(outer)


def stop_if_unwanted() -> None:
    """Raises what the enclosing `stoppable`'s checkpoint raises. It is cheap enough to call for every file."""
    _check.get()()
