"""Servers that queue, limit or think. Each is something to set as `FakeModel.intercept`."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.fakes.model.script import Says, failure


def queueing(seconds, at_once=1):
    """Works on `at_once` calls at a time, in the order that they came, even if their client has gone."""
    workers = ThreadPoolExecutor(at_once)
    return lambda call: workers.submit(time.sleep, seconds).result()


def thinking(tokens):
    """Writes nothing unless the call leaves room for `tokens` of thinking."""

    def intercept(call):
        return Says("", finish="length", thinking=call.room) if call.room <= tokens else None

    return intercept


class TokenLimit:
    """Accepts `tokens` in each `period` of seconds.

    With `steady` the allowance refills all the time, as OpenAI's does. Otherwise a call's tokens return one period
    after it. `tells` is what a client is told: "headers", "retry-after" or "nothing".
    """

    def __init__(self, tokens, period, *, steady=True, tells="headers", clock=time.monotonic):
        self.tokens, self.period, self.steady, self.tells = tokens, period, steady, tells
        self._accepted, self._full_at = [], 0
        self._clock = clock
        self._lock = threading.Lock()

    def __call__(self, call):
        with self._lock:
            now = self._clock()
            wait = self._wait(call.tokens, now)
            if wait <= 0:
                self._accepted.append((now + self.period, call.tokens))
                refill = call.tokens * self.period / self.tokens
                self._full_at = max(self._full_at, now) + refill if self.steady else now + self.period
            if self.tells == "headers":
                call.reply_headers = {
                    "x-ratelimit-limit-tokens": str(self.tokens),
                    "x-ratelimit-remaining-tokens": str(int(self.tokens - self._used(now))),
                    "x-ratelimit-reset-tokens": f"{max(self._full_at - now, 0):.3f}s",
                }
        if wait <= 0:
            return None
        retry_after = None if self.tells == "nothing" else round(wait + 0.001, 3)
        return failure(429, "Rate limit reached on tokens per min", "rate_limit_exceeded", retry_after=retry_after)

    def _used(self, at):
        if self.steady:
            return max(self._full_at - at, 0) * self.tokens / self.period
        return sum(tokens for returns, tokens in self._accepted if returns > at)

    def _wait(self, tokens, now):
        if self.steady:
            return (self._used(now) + tokens - self.tokens) * self.period / self.tokens
        times = [now, *(returns for returns, _ in self._accepted if returns > now)]
        return next(at for at in times if self._used(at) + tokens <= self.tokens) - now
