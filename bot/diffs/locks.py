"""Locks between processes and threads, which the system lets go of when their holder dies."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(
    path: Path, *, shared: bool = False, wait: float = 0, unless: Callable[[], bool] = lambda: False
) -> Iterator[None]:
    """Raises `TimeoutError` after `wait` seconds. Goes on without the lock as soon as `unless` holds."""
    deadline = time.monotonic() + wait
    with path.open("ab") as file:
        while not unless():
            try:
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise TimeoutError("another review has held the git cache for too long") from None
                time.sleep(0.01)
        try:
            yield
        finally:
            # Closing alone would leave it held by a child that another thread has forked but not yet started.
            fcntl.flock(file, fcntl.LOCK_UN)
