"""What all the reviews of one process share of a model server."""

import re
import threading
import time

from agents.llm.dialect import Dialect, first_guess
from agents.llm.errors import RequestError
from config.settings import Settings

MEMORY_SECONDS = 3600
"""Servers get upgraded and windows raised, so what was learnt is tried afresh this often."""

_NAME = re.compile(r"(?!.*//)[\w.:/@+-]{1,100}")


class Endpoint:
    """The connections, the one limit on concurrent calls, and what each model's answers have taught."""

    def __init__(self, settings: Settings) -> None:
        from agents.llm.transport import Transport  # the SDK takes a second to import

        self.settings = settings
        self.transport = Transport(settings)
        self.slots = threading.Semaphore(settings.model_concurrency)
        self._first_guess = first_guess(settings)
        self._lock = threading.Lock()
        self._learnt: dict[str, tuple[Dialect, float]] = {}
        self._paused_until: dict[str, float] = {}

    def models(self) -> list[str]:
        """The names that the server lists, if it does."""
        try:
            listed = self.transport.send("models", None, "models", min(10, self.settings.model_timeout)).json()
            return sorted(each["id"] for each in listed["data"] if _NAME.fullmatch(each["id"]))
        except (RequestError, ValueError, LookupError, TypeError):
            return []

    def dialect(self, model: str) -> Dialect:
        return self._recall(model)[0]

    def learn(self, model: str, lesson: Dialect) -> None:
        with self._lock:
            known, until = self._recall(model)
            self._learnt[model] = known | lesson, until

    def pause(self, model: str, seconds: float) -> None:
        """One call's `Retry-After` holds back the others too."""
        with self._lock:
            self._paused_until[model] = time.monotonic() + max(seconds, self.pause_left(model))

    def pause_left(self, model: str) -> float:
        return max(0.0, self._paused_until.get(model, 0.0) - time.monotonic())

    def _recall(self, model: str) -> tuple[Dialect, float]:
        now = time.monotonic()
        learnt = self._learnt.get(model)
        return learnt if learnt and now < learnt[1] else (self._first_guess, now + MEMORY_SECONDS)
