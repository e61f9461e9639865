"""The fake GitHub, with a fixed latency and a log of each call's time."""

import time
from dataclasses import dataclass

from flask import Response, g, request

from tests.fakes.github import FakeGitHub

LATENCY = 0.05


@dataclass(frozen=True)
class Exchange:
    method: str
    path: str
    began: float
    ended: float

    @property
    def is_api(self) -> bool:
        return self.path.startswith("/api/")

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and self.path.startswith("/api/v3/repos/")


class TimedGitHub(FakeGitHub):
    """An API call takes 50 ms with the fake's own work included, so that it does not count against the busier caller.

    A request from git takes 50 ms more than the packing.
    """

    def __enter__(self) -> "TimedGitHub":
        self.exchanges: list[Exchange] = []
        return super().__enter__()

    def _admit(self) -> Response | None:
        g.began = time.monotonic()
        return super()._admit()

    def _answer(self, response: Response) -> Response:
        spent = time.monotonic() - g.began if request.path.startswith("/api/") else 0
        time.sleep(max(0, LATENCY - spent))
        self.exchanges.append(Exchange(request.method, request.path, g.began, time.monotonic()))
        return response
