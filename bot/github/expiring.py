"""Values that are costly to fetch and good for a while."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Expiring(Generic[T]):
    """`fetch` returns a value and its life in seconds. Threads that ask at once share one fetch."""

    def __init__(self, fetch: Callable[[], tuple[T, float]]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._value: T
        self._until = 0.0

    def get(self) -> T:
        with self._lock:
            if time.time() >= self._until:  # not the monotonic clock, which stops while a laptop sleeps
                self._value, life = self._fetch()
                self._until = time.time() + life
            return self._value

    def discard(self, value: T) -> None:
        """Does nothing if another thread has replaced that value already."""
        with self._lock:
            if self._until and self._value == value:
                self._until = 0.0
