"""Short answers, given in time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import sqlalchemy as sa
from flask import Response

T = TypeVar("T")

STORAGE_SECONDS = 5.0
"""Half of what GitHub waits."""
STORAGE_ERRORS = (sa.exc.SQLAlchemyError, OSError)
"""`TimeoutError` is among them."""


def plain(status: int, message: str) -> Response:
    return Response(f"{message}\n", status, {"X-Content-Type-Options": "nosniff"}, mimetype="text/plain")


class Deadline:
    """A frozen database or disk raises no error and obeys no timeout, so it is called from another thread."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)

    def call(self, action: Callable[[], T]) -> T:
        future = self._pool.submit(action)
        try:
            return future.result(STORAGE_SECONDS)
        finally:
            future.cancel()
