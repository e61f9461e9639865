"""Learns how much one model can take: how many calls at once, and how many tokens and requests in a given time.

Nothing here waits, locks or reads a clock. `scheduler` does, and reports each call's outcome to these classes.
"""

import math
import re
import statistics
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

MINUTE = 60
"""Rate limits are per minute, so a call waits no longer than this unless the server asks it to."""


@dataclass(eq=False)
class TimedCall:
    """One request, as far as the server's capacity is concerned. Times are in seconds, on a monotonic clock."""

    tokens: int
    sent: float = 0
    ended: float = 0
    output_tokens: int = 0
    answers_before: int = 0
    """How many answers the server had given at `sent`. Calls with the same number may have reached it in any order."""

    @property
    def seconds(self) -> float:
        return max(self.ended - self.sent, 1e-6)

    @property
    def work(self) -> int:
        """What an answer's time is proportional to: its tokens, and some more for reading the prompt."""
        return self.output_tokens + 200


class Parallelism:
    """How many calls to send at once: enough to keep the server busy, and few enough that its queue stays short.

    A server does not say that it queued a call. So calls that cannot have waited give its speed, and the speed tells
    how many calls it worked on at a time. A limit that is too high only delays a small review, and one that is too low
    delays all, so the limit rises on one answer and falls only when two in a row have clearly waited.
    """

    _HEADROOM = 2.5
    _TOO_QUICK_TO_MATTER = 0.4

    def __init__(self, limit: int, *, fixed: bool, may_queue: bool) -> None:
        self._limit, self._fixed = limit, fixed
        self.may_queue = may_queue
        """Whether the server may take one call at a time, and its answers have yet to tell."""
        self.slots = math.inf
        """How many calls the server works on at a time, once it has been seen to queue the rest."""
        self._answered: deque[TimedCall] = deque(maxlen=128)
        self._seconds_per_token: deque[float] = deque(maxlen=5)
        self._at_once: deque[float] = deque(maxlen=16)
        self._waited_in_a_row = 0
        self._accepted_at_once = math.inf
        self._answers_since_refusal = 0

    @property
    def limit(self) -> float:
        """After a refusal it is what the server accepted. It then rises as answers come, slowly at first."""
        return min(self._limit, self._accepted_at_once + (self._answers_since_refusal // 12) ** 2)

    def answered(self, call: TimedCall, running: Iterable[TimedCall]) -> None:
        self._answers_since_refusal += 1
        meanwhile = [other for other in self._answered if other.ended > call.sent]
        self._answered.append(call)
        if not meanwhile:
            self._seconds_per_token.append(call.seconds / call.work)
        if self._fixed or not self._seconds_per_token:
            return
        speed = statistics.median(self._seconds_per_token)
        busy = sum(min(each.work * speed, each.ended - call.sent) for each in (*meanwhile, call)) / call.seconds
        overtaken = sum(other.answers_before < call.answers_before for other in running)
        self._at_once.append(max(busy, overtaken + 1))
        # If the server seems to have been idle for half of the time, the call was slow rather than queued.
        waited = len(meanwhile) >= 2 and call.seconds > self._HEADROOM * call.work * speed and busy >= 0.5
        self._waited_in_a_row = self._waited_in_a_row + 1 if waited else 0
        slots, enough = int(max(self._at_once)), int(self._HEADROOM * max(self._at_once))
        queues = self._waited_in_a_row >= 2
        self.slots = slots if queues else max(self.slots, slots)
        self._limit = enough if queues else max(self._limit, enough)
        if queues or self._at_once[-1] > 1.7 or call.seconds < self._TOO_QUICK_TO_MATTER:
            self.may_queue = False

    def refused(self, accepted: int) -> None:
        """Notes that the server takes no more than `accepted` calls at once."""
        self._accepted_at_once, self._answers_since_refusal = max(accepted, 1), 0

    def forget_refusals(self) -> None:
        self._accepted_at_once = math.inf


@dataclass
class _Bucket:
    """An allowance that refills steadily. It held `level` at the time `at`."""

    size: float
    per_second: float
    level: float
    at: float
    counts_tokens: bool = True

    def ready_at(self, call: TimedCall) -> float:
        """Waits until the bucket holds twice the call's cost, in case the server counts more tokens than we do."""
        missing = min(2 * self._cost(call), self.size) - self.level
        return self.at + min(missing / self.per_second, MINUTE)

    def take(self, call: TimedCall) -> None:
        refilled = self.level + max(call.sent - self.at, 0) * self.per_second
        self.level = max(min(refilled, self.size) - self._cost(call), -MINUTE * self.per_second)
        self.at = max(self.at, call.sent)

    def _cost(self, call: TimedCall) -> int:
        return call.tokens if self.counts_tokens else 1


def _staggered(now: float) -> _Bucket:
    """Spreads a burst of calls over a moment, so that the first refusal is back before the rest are sent."""
    return _Bucket(size=30_000, per_second=100_000, level=30_000, at=now)


class RateLimit:
    """When the next call may be sent.

    Rate-limit headers describe a bucket. Where there are none, or calls are refused in spite of them, the pace is
    measured instead: the tokens that the server accepted between two pauses, over the time between them.
    """

    def __init__(self) -> None:
        self.pauses = 0
        """How often the server has asked for a pause since its last answer."""
        self._stated: dict[str, _Bucket] = {}
        self._stated_at = 0.0
        self._stagger: _Bucket | None = _staggered(0)
        self._pace: _Bucket | None = None
        self._measured = 0.0
        self._answers_since_refusal = 0
        self._recent: deque[TimedCall] = deque(maxlen=256)
        self._accepted_tokens = 0
        self._resume_at = 0.0
        self._resumed: deque[tuple[float, int]] = deque(maxlen=4)
        """When each of the last pauses ended, and `_accepted_tokens` at that time."""

    def ready_at(self, call: TimedCall) -> float:
        return max([self._resume_at, *(bucket.ready_at(call) for bucket in self._buckets())])

    def sent(self, call: TimedCall) -> None:
        if self._resume_at and (not self._resumed or self._resumed[-1][0] < self._resume_at):
            if self._resumed and self._resumed[-1][1] == self._accepted_tokens:
                self._resumed.pop()  # that pause was too short
            self._resumed.append((self._resume_at, self._accepted_tokens))
        self._accepted_tokens += call.tokens
        self._recent.append(call)
        for bucket in self._buckets():
            bucket.take(call)

    def answered(self, call: TimedCall, headers: Mapping[str, str]) -> None:
        self.pauses = 0
        self._answers_since_refusal += 1
        self._read(call, headers)
        if self._pace:  # the limit may have been raised, or another client may have stopped
            self._pace.per_second = self._measured * (0.95 + (self._answers_since_refusal / 80) ** 2)
        if not self._resume_at:
            self._stagger = None

    def refused(self, call: TimedCall, headers: Mapping[str, str], pause: float) -> None:
        """Stops all calls for `pause` seconds."""
        self._accepted_tokens -= call.tokens
        if call in self._recent:
            self._recent.remove(call)
        self._read(call, headers)
        if not pause:
            return
        self.pauses += call.sent >= self._resume_at  # calls that were refused together count once
        self._resume_at = max(self._resume_at, call.ended + pause)
        self._stagger, self._pace, self._answers_since_refusal = _staggered(self._resume_at), None, 0
        if self._resumed and (accepted := self._accepted_tokens - self._resumed[0][1]) > 0:
            self._measured = accepted / (self._resume_at - self._resumed[0][0])
            self._pace = _Bucket(size=0, per_second=0.95 * self._measured, level=0, at=self._resume_at)

    def _buckets(self) -> list[_Bucket]:
        limits = [self._pace] if self._pace else list(self._stated.values())
        return [*limits, self._stagger] if self._stagger else limits

    def _read(self, call: TimedCall, headers: Mapping[str, str]) -> None:
        """Takes the allowances from a response. They date from when the call arrived, so later calls are deducted."""
        if call.sent < self._stated_at:
            return
        for unit in ("tokens", "requests"):
            size, level = (_number(headers.get(f"x-ratelimit-{name}-{unit}", "")) for name in ("limit", "remaining"))
            if not size or level is None:
                continue
            until_full = _duration(headers.get(f"x-ratelimit-reset-{unit}", ""))
            per_second = max(size / MINUTE, (size - level) / until_full if until_full else 0)
            bucket = self._stated[unit] = _Bucket(size, per_second, level, call.sent, unit == "tokens")
            self._stated_at = call.sent
            for later in self._recent:
                if later.sent > call.sent:
                    bucket.take(later)


_NUMBER = r"\d{1,15}(?:\.\d+)?"
_UNITS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}


def _number(header: str) -> float | None:
    """Azure sends -1 for a figure that it does not know."""
    return float(header) if re.fullmatch(_NUMBER, header) else None


def _duration(header: str) -> float:
    """Reads seconds from `20`, `250ms` or `1m30.5s`. Returns 0 for anything else."""
    if not re.fullmatch(rf"(?:{_NUMBER}(?:ms|[smh]))+|{_NUMBER}", header):
        return 0
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(rf"({_NUMBER})(ms|[smh]|)", header))
