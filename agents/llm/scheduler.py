"""Decides which model call is sent next, and when one has timed out. All reviews in a process share one scheduler.

Calls wait here rather than in the server's queue, so that a question or a small review can go ahead of a large one.
"""

import itertools
import random
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from agents.llm.capacity import MINUTE, Parallelism, RateLimit, TimedCall
from agents.llm.dialect import MEMORY_SECONDS, base_url
from agents.llm.errors import OVERLOADED, TIMEOUTS, ErrorKind, RequestError
from config.settings import Settings

FIRST_PAUSE = 0.5
MAX_PAUSE = 180
"""A server that asks for more has reached an hourly or daily limit. The review is held, and frees its thread."""
MAX_PAUSES = 7
"""In a row, with no answer between them. When the server names no time, they add up to a minute."""
OVERLOADS_AT_LIMIT = 3
"""So many `OVERLOADED` errors in a row, while other calls run, show that the server takes no more at once."""
FIRST_TIMEOUT, MAX_TIMEOUT = 600, 2400
MAX_AT_ONCE = 64
FIRST_LOCAL_AT_ONCE = 4
"""How many calls a large review may send to a local server, until it is known whether the server queues them."""
SMALL_REVIEW_TOKENS = 30_000
MAX_OVERTAKES = 16
"""How many calls in a row may go ahead of the large reviews, so that they never stand still."""
CHECKPOINT_SECONDS = 5

_TOO_MANY_AT_ONCE = re.compile(r"concurren|simultaneous|parallel|busy|pending|\bslots?\b|并发", re.IGNORECASE)
_NAMES_A_RATE = re.compile(r"token|quota|\b[rt]p[smd]\b|\bmin(?:ute)?\b|second|hour|\bda(?:y|ily)\b", re.IGNORECASE)
_arrivals = itertools.count()


def backoff(failures: int) -> float:
    """Seconds to wait after so many failures in a row, when the server names no time."""
    return FIRST_PAUSE * 2.0 ** (min(failures, MAX_PAUSES) - 1) * random.uniform(1, 1.25)


def _is_bare(refusal: RequestError) -> bool:
    """Whether a refusal gives no sign of a rate limit, and so may be about calls at once."""
    has_headers = any(name.lower().startswith("x-ratelimit-") for name in refusal.headers)
    return not (refusal.retry_after or has_headers or _NAMES_A_RATE.search(refusal.message))


@dataclass(eq=False)
class Share:
    """What one review has sent and has waiting, which sets its place in the queue. Only the scheduler changes it."""

    urgent: bool = False
    """Whether a person is waiting for the answer to a question."""
    arrival: int = field(default_factory=lambda: next(_arrivals))
    waiting_tokens: int = 0
    sent_tokens: int = 0

    @property
    def is_large(self) -> bool:
        return not self.urgent and self.sent_tokens + self.waiting_tokens > SMALL_REVIEW_TOKENS

    @property
    def rank(self) -> tuple[bool, bool, int, int]:
        """Lowest first: questions, small reviews in order of arrival, then the large review that has had least."""
        return not self.urgent, self.is_large, self.sent_tokens if self.is_large else 0, self.arrival


@dataclass(eq=False, kw_only=True)
class ScheduledCall(TimedCall):
    """A call's place in the queue, and then its permission to be sent. The caller fills in what the server answered."""

    share: Share
    timeout: float = 0
    longest: float = 0
    """The most seconds that it can be given, with its time in the server's queue."""
    counted_from: float = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    decided: threading.Event = field(default_factory=threading.Event)
    failure: RequestError | None = None

    def begin(self) -> None:
        self.sent = self.counted_from = time.monotonic()

    def seconds_left(self) -> float:
        """The timeout starts again whenever the server answers a call that may have been ahead in its queue."""
        return min(self.counted_from + self.timeout, self.sent + self.longest) - time.monotonic()


@dataclass
class _ModelQueue:
    """One model's calls, and what they have shown."""

    parallelism: Parallelism
    timeout: float
    rate: RateLimit = field(default_factory=RateLimit)
    waiting: dict[Share, deque[ScheduledCall]] = field(default_factory=dict)
    running: set[ScheduledCall] = field(default_factory=set)
    overtakes: int = 0
    silent_timeouts: int = 0
    """Timeouts, one after another, during which the server answered nothing."""
    last_timeout_at: float = 0
    overloads: int = 0
    """`OVERLOADED` errors since the last answer."""
    is_down: bool = False
    """Whether one of them came while no other call was running."""
    limits_rate: bool = False
    """Whether it has refused a lone call even after a pause, which no limit on calls at once explains."""
    used_at: float = 0


class Scheduler:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._max_at_once = settings, settings.model_concurrency or MAX_AT_ONCE
        self._models: dict[str, _ModelQueue] = {}
        self._answers = 0
        self._expected: dict[Share, float] = {}
        """Small reviews that were just answered, and until when a place is kept for their next call."""
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    @contextmanager
    def turn(self, share: Share, name: str, tokens: int, checkpoint: Callable[[], None]) -> Iterator[ScheduledCall]:
        """Waits until a call to the model `name` may be sent, and learns from how the block ends.

        Raises `RequestError` if the server stops answering meanwhile. `checkpoint` runs during the wait and after it,
        so a review that is superseded leaves the queue and pays nothing.
        """
        turn = ScheduledCall(tokens, share=share)
        with self._lock:
            model = self._model(name)
            model.waiting.setdefault(share, deque()).append(turn)
            share.waiting_tokens += tokens
            self._dispatch()
        error: BaseException | None = None
        try:
            while not turn.decided.wait(CHECKPOINT_SECONDS):
                checkpoint()
            if turn.failure:
                raise turn.failure
            checkpoint()
            yield turn
        except BaseException as raised:
            error = raised
            raise
        finally:
            with self._lock:
                self._end(model, turn, error)
                self._dispatch()

    def _model(self, name: str) -> _ModelQueue:
        """Returns a model's state. Its rate limit is forgotten after some idle minutes, and the rest after an hour."""
        model, settings, now = self._models.get(name), self._settings, time.monotonic()
        idle = now - model.used_at if model and not (model.waiting or model.running) else 0
        if not model or idle > MEMORY_SECONDS:
            fixed, local = bool(settings.model_concurrency), base_url(settings).startswith("http:")
            parallelism = Parallelism(self._max_at_once, fixed=fixed, may_queue=local and not fixed)
            model = self._models[name] = _ModelQueue(parallelism, settings.model_timeout or FIRST_TIMEOUT)
        elif idle > 3 * MINUTE:
            model.rate, model.limits_rate = RateLimit(), False
        return model

    def _dispatch(self) -> None:
        """Starts every call that may start now, and sets a timer for the first that time alone holds back."""
        now = time.monotonic()
        while True:
            upcoming = [(model, *found) for model in self._models.values() if (found := self._next(model, now))]
            if not (ready := [(model, turn) for model, turn, ready_at in upcoming if ready_at <= now]):
                break
            self._start(*min(ready, key=lambda pair: pair[1].share.rank))
        if self._timer:
            self._timer.cancel()
        if upcoming:
            self._timer = threading.Timer(min(ready_at for _, _, ready_at in upcoming) - now, self._wake)
            self._timer.daemon = True
            self._timer.start()

    def _next(self, model: _ModelQueue, now: float) -> tuple[ScheduledCall, float] | None:
        """Returns a model's next call and when it may start, or None if a running call must end first."""
        places = min(self._max_at_once - len(self._running()), model.parallelism.limit - len(model.running))
        if not model.waiting or places < 1:
            return None
        overdue = [share for share in model.waiting if share.is_large and model.overtakes >= MAX_OVERTAKES]
        turn = model.waiting[min(overdue or model.waiting, key=lambda share: share.rank)][0]
        ready_at = model.rate.ready_at(turn)
        if overdue or not turn.share.is_large:
            return turn, ready_at
        if model.parallelism.may_queue and len(model.running) >= FIRST_LOCAL_AT_ONCE:
            return None
        kept = [until for until in self._expected.values() if until > now]
        if kept or any(not other.share.is_large for other in model.running):
            # A call that waits in the server's queue would be ahead of the small review's next one.
            places = min(places, model.parallelism.slots - len(model.running))
        if places > len(kept):
            return turn, ready_at
        return (turn, max(ready_at, min(kept))) if kept else None

    def _running(self) -> list[ScheduledCall]:
        return [turn for model in self._models.values() for turn in model.running]

    def _wake(self) -> None:
        with self._lock:
            self._dispatch()

    def _start(self, model: _ModelQueue, turn: ScheduledCall) -> None:
        self._leave_queue(model, turn)
        turn.share.sent_tokens += turn.tokens
        overtakes = not turn.share.is_large and any(share.is_large for share in model.waiting)
        model.overtakes = model.overtakes + 1 if overtakes else 0
        # Calls that are sent just after this one may still reach the server first.
        turn.timeout, turn.longest = model.timeout, model.timeout * (len(self._running()) + 4)
        turn.answers_before = self._answers
        turn.begin()
        self._expected.pop(turn.share, None)
        model.running.add(turn)
        model.rate.sent(turn)
        turn.decided.set()

    def _leave_queue(self, model: _ModelQueue, turn: ScheduledCall) -> None:
        turn.share.waiting_tokens -= turn.tokens
        model.waiting[turn.share].remove(turn)
        if not model.waiting[turn.share]:
            del model.waiting[turn.share]

    def _end(self, model: _ModelQueue, turn: ScheduledCall, error: BaseException | None) -> None:
        turn.ended = model.used_at = time.monotonic()
        if not turn.decided.is_set():
            self._leave_queue(model, turn)
        if turn not in model.running:
            return
        model.running.remove(turn)
        if error is None:
            self._answered(model, turn)
        elif isinstance(error, RequestError):
            self._failed(model, turn, error)

    def _failed(self, model: _ModelQueue, turn: ScheduledCall, error: RequestError) -> None:
        if error.kind is ErrorKind.RATE_LIMIT:
            self._refused(model, turn, error)
        elif error.kind in TIMEOUTS:
            self._timed_out(model, turn, error)
        elif error.kind is ErrorKind.GARBLED:
            self._restart_timeouts(turn)  # the server spent its time on this call all the same
        elif error.kind is ErrorKind.SERVER and error.status in OVERLOADED:
            self._overloaded(model, error)

    def _answered(self, model: _ModelQueue, turn: ScheduledCall) -> None:
        self._answers += 1
        self._restart_timeouts(turn)
        model.silent_timeouts, model.overloads, model.is_down = 0, 0, False
        model.parallelism.answered(turn, model.running)
        model.rate.answered(turn, turn.headers)
        self._expected = {share: until for share, until in self._expected.items() if until > turn.ended}
        if not turn.share.is_large:
            self._expected[turn.share] = turn.ended + min(turn.seconds / 5, 2)

    def _restart_timeouts(self, ended: ScheduledCall) -> None:
        for other in self._running():
            if ended.answers_before <= other.answers_before:
                other.counted_from = ended.ended

    def _refused(self, model: _ModelQueue, turn: ScheduledCall, error: RequestError) -> None:
        """Slows down, and marks the error as `wait_helps` unless the server has long refused everything."""
        turn.share.sent_tokens -= turn.tokens
        pause = error.retry_after or backoff(model.rate.pauses + 1)
        names_concurrency, is_bare = bool(_TOO_MANY_AT_ONCE.search(error.message)), _is_bare(error)
        if is_bare and not (model.running or names_concurrency):
            model.parallelism.forget_refusals()
            model.limits_rate = model.limits_rate or model.rate.pauses > 0
        if model.running and (names_concurrency or (is_bare and not model.limits_rate)):
            model.parallelism.refused(accepted=len(model.running))
            pause, error.wait_helps = 0, True
        elif pause > MAX_PAUSE or (model.rate.pauses >= MAX_PAUSES and not model.running):
            pause = 0
            self._fail_waiting(model, error)
        else:
            error.wait_helps = True
        model.rate.refused(turn, error.headers, pause)

    def _overloaded(self, model: _ModelQueue, error: RequestError) -> None:
        """Sends fewer calls at once to a server that is full. One that fails even a lone call is down instead."""
        model.overloads += 1
        model.is_down = model.is_down or not model.running
        error.wait_helps = not model.is_down
        if model.is_down:
            model.parallelism.forget_refusals()
        elif model.overloads >= OVERLOADS_AT_LIMIT:
            model.parallelism.refused(accepted=len(model.running))

    def _timed_out(self, model: _ModelQueue, turn: ScheduledCall, error: RequestError) -> None:
        """Marks the error as `wait_helps` if the server answered others meanwhile. If not, raises the timeout."""
        if answers := self._answers - turn.answers_before:
            error.wait_helps = True
            if error.kind is ErrorKind.GATEWAY_TIMEOUT:  # a gateway's clock runs in the server's queue too
                model.parallelism.refused(accepted=answers)
        elif error.kind is ErrorKind.TIMEOUT and turn.sent > model.last_timeout_at:
            model.silent_timeouts, model.last_timeout_at = model.silent_timeouts + 1, turn.ended
            model.timeout = self._settings.model_timeout or min(2 * model.timeout, MAX_TIMEOUT)
            if model.silent_timeouts >= 2:
                self._fail_waiting(model, error)

    def _fail_waiting(self, model: _ModelQueue, error: RequestError) -> None:
        """Ends the waiting calls with this error, so that each need not find out for itself."""
        for turn in [turn for turns in model.waiting.values() for turn in turns]:
            self._leave_queue(model, turn)
            turn.failure = replace(error)
            turn.decided.set()
