"""What is learned about a server, in simulated time."""

import heapq
import random
from collections import deque
from types import SimpleNamespace

import pytest

from agents.llm.capacity import Parallelism, RateLimit, TimedCall
from tests.fakes.model.limits import TokenLimit


def rate_limited(count, seed, **server):
    """Sends calls that take 45 s, and returns the share that was refused and the time over the least possible."""
    chance, rate, now = random.Random(seed), RateLimit(), 1000.0
    limit = TokenLimit(30_000, 60, clock=lambda: now, **server)
    sizes = [chance.randint(5_000, 7_000) for _ in range(count)]
    waiting, answers, refused = deque(sizes), deque(), 0
    while waiting:
        call = TimedCall(int(waiting[0] * chance.uniform(0.8, 1.0)))  # our estimate is low
        ready_at = max(now, rate.ready_at(call))
        if answers and answers[0][0].ended <= ready_at:
            now = max(now, answers[0][0].ended)
            rate.answered(*answers.popleft())
            continue
        now = call.sent = call.ended = ready_at
        rate.sent(call)
        request = SimpleNamespace(tokens=waiting[0], reply_headers={})
        if refusal := limit(request):
            refused += 1
            pause = refusal.headers.get("Retry-After", 2 ** min(rate.pauses, 6) / 2)
            rate.refused(call, request.reply_headers, float(pause))
        else:
            call.ended += 45
            answers.append((call, request.reply_headers))
            waiting.popleft()
    return refused / (refused + count), (now - 1000) / ((sum(sizes) / 30_000 - 1) * 60)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("steady", [True, False])
@pytest.mark.parametrize("tells", ["headers", "retry-after", "nothing"])
def test_calls_keep_close_to_a_rate_limit_and_are_seldom_refused(tells, steady, seed):
    refused, ratio = rate_limited(100, seed, tells=tells, steady=steady)
    assert refused < (0.25 if tells == "nothing" else 0.1)
    assert ratio < (1.25 if steady else 1.4)  # whole calls cannot fill a window


@pytest.mark.parametrize("value", ["-1", "0", "", "nan", "1e999", "9" * 400])
def test_a_header_that_makes_no_sense_delays_nothing(value):
    rate, call = RateLimit(), TimedCall(1000, sent=10, ended=11)
    rate.sent(call)
    rate.answered(call, {f"x-ratelimit-{name}-tokens": value for name in ("limit", "remaining", "reset")})
    assert rate.ready_at(call) <= 11


def limits(slots, seed):
    """Returns the limit after each of 300 answers, from a server whose speed and answers both vary."""
    chance, parallelism = random.Random(seed), Parallelism(64, fixed=False, may_queue=False)
    free_at, running, now, seen = [0.0] * slots, [], 0.0, []
    while len(seen) < 300:
        while len(running) < min(parallelism.limit, 64):
            call = TimedCall(
                5000, sent=now, output_tokens=int(chance.lognormvariate(6.5, 0.7)), answers_before=len(seen)
            )
            call.ended = max(now, heapq.heappop(free_at)) + (3 + call.output_tokens / 40) * chance.uniform(0.7, 1.4)
            heapq.heappush(free_at, call.ended)
            running.append(call)
        running.remove(call := min(running, key=lambda call: call.ended))
        now = call.ended
        parallelism.answered(call, running)
        seen.append(parallelism.limit)
    return seen


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("slots", [1, 4, 64])
def test_a_server_is_kept_busy_and_its_queue_short(slots, seed):
    settled = limits(slots, seed)[20:]
    assert slots <= min(settled) <= max(settled) <= 3 * slots
