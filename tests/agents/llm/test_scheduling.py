"""Servers that queue, limit and think, and how reviews share them."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from agents.llm import ModelServer, scheduler
from agents.llm.errors import RequestError
from agents.llm.model import TooLong
from agents.llm.transport import Transport
from agents.workflow.trace import Trace
from tests.agents.llm.asking import code, error_of, question, session
from tests.fakes.model import Says, failure
from tests.fakes.model.limits import TokenLimit, queueing, thinking
from tests.fakes.product import wait_for

BATCH = code(400)


@pytest.fixture
def pool(fake):
    fake.count = lambda call: call.tokens * 2  # no count so low that it is probed
    with ThreadPoolExecutor(64) as pool:
        yield pool
        fake.gate.set()


def ask_all(pool, model, count, text=BATCH):
    return [pool.submit(model.ask, question(f"{n} {text}")) for n in range(count)]


def scores(asked):
    return {each.result().value.score for each in asked}


def test_time_in_the_server_s_queue_is_not_a_timeout(fake, pool):
    fake.intercept = queueing(0.15)
    assert scores(ask_all(pool, session(fake, model_timeout=1.5, model_concurrency=16), 16)) == {9}
    assert len(fake.calls) == 16


def test_a_call_that_hangs_while_others_are_answered_is_sent_again(fake, pool):
    release = threading.Event()
    fake.script(lambda call: release.wait(30) and "too late")
    assert scores(ask_all(pool, session(fake, model_timeout=1), 3, "x")) == {9}
    release.set()
    assert len(fake.calls) == 4


def test_a_silent_server_does_not_cost_each_waiting_call_a_timeout(fake, pool):
    fake.gate.clear()
    asked = ask_all(pool, session(fake, model_timeout=0.5, model_concurrency=1), 10, "x")
    assert all("timed out" in str(each.exception()) and each.exception().retry_after for each in asked)
    assert len(fake.calls) <= 3


@pytest.mark.parametrize(("settings", "then"), [({}, 0.2), ({"model_timeout": 0.1}, 0.1)])
def test_the_timeout_grows_unless_the_operator_set_it(fake, monkeypatch, settings, then):
    monkeypatch.setattr(scheduler, "FIRST_TIMEOUT", 0.1)
    fake.gate.clear()
    model = session(fake, **settings)
    assert "within 0.1 seconds" in str(error_of(model))
    assert f"within {then} seconds" in str(error_of(model))


def test_a_timed_out_call_is_charged_for_its_prompt_and_what_it_may_have_written(fake):
    fake.gate.clear()
    error_of(model := session(fake, model_timeout=0.2))
    assert model.usage.input_tokens > 10 <= model.usage.output_tokens


def test_a_question_goes_first_then_a_small_review_then_large_ones_in_turn(fake, pool):
    server = ModelServer(fake.settings(model_concurrency=1))
    fake.gate.clear()
    asked = []
    for name, count, text in (("A", 7, BATCH), ("B", 7, BATCH), ("small", 2, ""), ("question", 1, "")):
        model = server.session(trace=Trace(), urgent=name == "question")
        asked += ask_all(pool, model, count, f"<{name}> {text}")
        wait_for(lambda: fake.calls and waiting(server) == len(asked) - 1, "the calls to queue")  # noqa: B023
    fake.gate.set()
    assert scores(asked) == {9}
    order = [call.prompt.partition("<")[2].partition(">")[0] for call in fake.calls]
    assert order[:8] == ["A", "question", "small", "small", "B", "A", "B", "A"]


def test_no_large_call_gets_between_a_small_review_s_rounds_on_a_server_that_queues(fake, pool):
    fake.intercept, server = queueing(0.45), ModelServer(fake.settings())
    large = ask_all(pool, server.session(trace=Trace()), 12)
    wait_for(lambda: sum(each.done() for each in large) >= 5, "the server's queue to show")
    small = server.session(trace=Trace())
    assert scores(ask_all(pool, small, 2, "<small>")) == {9}
    small.ask(question("<small> again"))
    assert scores(large) == {9}
    order = "".join("s" if "<small>" in call.prompt else "L" for call in fake.calls)
    assert "sssL" in order


def waiting(server):
    return sum(map(len, server._endpoint.scheduler._models["juror"].waiting.values()))


def test_small_reviews_cannot_hold_up_a_large_one_for_ever(fake, pool):
    server = ModelServer(fake.settings(model_concurrency=1))
    fake.gate.clear()
    asked = ask_all(pool, server.session(trace=Trace()), 7)
    fake.wait_for_calls(1)
    asked += [pool.submit(server.session(trace=Trace()).ask, question()) for _ in range(20)]
    wait_for(lambda: waiting(server) == 26, "the calls to queue")
    fake.gate.set()
    assert scores(asked) == {9}
    assert sum(BATCH in call.prompt for call in fake.calls[:20]) == 2


def test_a_superseded_review_leaves_the_queue(fake, pool, monkeypatch):
    def superseded():
        raise InterruptedError

    monkeypatch.setattr(scheduler, "CHECKPOINT_SECONDS", 0.01)
    server = ModelServer(fake.settings(model_concurrency=1))
    fake.gate.clear()
    asked = ask_all(pool, server.session(trace=Trace()), 1, "x")
    fake.wait_for_calls(1)
    with pytest.raises(InterruptedError):
        server.session(trace=Trace(), checkpoint=superseded).ask(question())
    fake.gate.set()
    assert scores(asked + ask_all(pool, server.session(trace=Trace()), 1, "y")) == {9}
    assert len(fake.calls) == 2


def test_a_rate_limit_is_waited_for_however_short_the_timeout(fake, pool):
    fake.intercept = TokenLimit(30_000, 0.6)
    assert scores(ask_all(pool, session(fake, model_timeout=1), 14)) == {9}


def test_a_stated_limit_on_calls_at_once_is_kept_to(fake, pool):
    fake.gate.clear()
    full = failure(429, "Too many concurrent requests")
    fake.intercept = lambda call: full if sum(not each.ended for each in fake.calls) > 2 else None
    model = session(fake)
    asked = ask_all(pool, model, 2, "x")
    fake.wait_for_calls(2)
    asked += ask_all(pool, model, 1, "y")
    wait_for(lambda: any(span.error for span in model._trace.spans), "the refusal")
    asked += ask_all(pool, model, 6, "z")
    fake.gate.set()
    assert scores(asked) == {9}
    assert sum(call.status == 429 for call in fake.calls) <= 2


@pytest.mark.parametrize("refusal", [failure(503, "Service Unavailable"), failure(429, "Too Many Requests")])
def test_a_proxy_that_refuses_past_its_limit_on_connections_fails_no_call(fake, pool, refusal):
    places = threading.Semaphore(2)

    def proxy(call):
        if not places.acquire(blocking=False):
            return refusal
        time.sleep(0.2)
        return places.release()

    fake.intercept = proxy
    assert scores(ask_all(pool, session(fake), 8, "x")) == {9}
    assert len(fake.calls) < 24


def test_a_bare_429_keeps_calls_to_what_was_accepted_with_no_pause(fake, pool, monkeypatch):
    monkeypatch.setattr(scheduler, "FIRST_PAUSE", 100)
    fake.gate.clear()
    model = session(fake)
    asked = ask_all(pool, model, 2, "x")
    fake.wait_for_calls(2)
    fake.intercept = lambda call: failure(429, "Too Many Requests") if not fake.gate.is_set() else None
    asked += ask_all(pool, model, 1, "y")
    wait_for(lambda: any(span.error for span in model._trace.spans), "the refusal")
    asked += ask_all(pool, model, 6, "z")
    fake.gate.set()
    assert not wait(asked, 20).not_done and scores(asked) == {9}


def test_a_rate_limit_that_says_nothing_is_still_waited_for(fake, pool):
    limit = TokenLimit(30_000, 0.6, tells="nothing")
    fake.intercept = lambda call: limit(call) and failure(429, "Too Many Requests")
    assert scores(ask_all(pool, session(fake), 14)) == {9}


def test_an_outage_is_given_up_on_soon_and_slows_nothing_afterwards(fake, pool):
    fake.intercept, model = lambda call: time.sleep(0.02) or failure(503), session(fake, model_concurrency=8)
    assert all("error 503" in str(each.exception()) for each in ask_all(pool, model, 8, "x"))
    failed = len(fake.calls)
    assert failed <= 8 * 6
    fake.intercept = lambda call: None
    fake.gate.clear()
    ask_all(pool, model, 8, "x")
    fake.wait_for_calls(failed + 8)


def test_a_test_of_the_settings_does_not_wait_for_a_rate_limit(fake):
    fake.script(failure(429, retry_after=60))
    assert "rate limit" in str(error_of(ModelServer(fake.settings(), give_up_after=5).session(trace=Trace())))


def test_a_model_that_thinks_has_room_from_the_start(fake):
    fake.intercept = thinking(20_000)
    assert session(fake).ask(question()).value.score == 9
    assert len(fake.calls) == 1


def test_a_cut_off_answer_gets_more_room_and_so_do_later_reviews(fake):
    fake.intercept, server = thinking(40_000), ModelServer(fake.settings())
    first = server.session(trace=Trace())
    first.ask(question())
    server.session(trace=Trace()).ask(question())
    assert [call.room for call in fake.calls] == [25_000, 64_000, 64_000]
    assert first.usage.output_tokens > 25_000


def test_the_operator_s_limit_on_answers_is_not_raised(fake):
    fake.script(Says("", finish="length", thinking=30_000))
    assert isinstance(error_of(session(fake, model_body={"max_tokens": 30_000})), TooLong)
    assert len(fake.calls) == 1


def test_a_model_that_never_stops_thinking_is_soon_not_worth_a_smaller_question(fake):
    fake.intercept, model = thinking(10**6), session(fake)
    assert [isinstance(error_of(model), TooLong) for _ in range(5)] == [True] * 4 + [False]
    assert len(fake.calls) == 6


def test_a_call_that_times_out_hangs_up_so_that_the_server_can_stop(fake):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        transport = Transport(fake.settings(openai_base_url=url))
        deadline = scheduler.ScheduledCall(0, share=scheduler.Share(), timeout=0.3, longest=600)
        deadline.begin()
        with pytest.raises(RequestError):
            transport.send("/chat/completions", {"model": "juror"}, "quality", deadline)
        with silent.accept()[0] as connection, connection.makefile("rb") as request:
            connection.settimeout(10)
            assert b"juror" in request.read()  # which returns only once the client has hung up
