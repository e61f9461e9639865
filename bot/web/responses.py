"""Plain-text responses, and a time limit on the storage calls behind them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import sqlalchemy as sa
from flask import Response

T = TypeVar("T")

STORAGE_SECONDS = 5.0
"""Half of GitHub's timeout for a delivery."""
STORAGE_ERRORS = (sa.exc.SQLAlchemyError, OSError)
"""`OSError` includes `TimeoutError`."""


def plain(status: int, message: str) -> Response:
    return Response(f"{message}\n", status, {"X-Content-Type-Options": "nosniff"}, mimetype="text/plain")


class StorageTimeout:
    """Runs a call in another thread, with a time limit. A frozen database or disk would otherwise block forever."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)

    def call(self, action: Callable[[], T]) -> T:
        future = self._pool.submit(action)
        try:
            return future.result(STORAGE_SECONDS)
        finally:
            future.cancel()
