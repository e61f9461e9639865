import json
import time
from email.utils import formatdate

import pytest

from agents.llm.model import TooLong
from agents.workflow.trace import Trace
from tests.agents.llm.asking import CLEAN, READ, Cache, error_of, question, session
from tests.fakes.model import HANG_UP, Http, Says, failure, use
from tests.fakes.model.dialects import in_array
from tests.fakes.model.wire import stream
from tests.fakes.product import reserved_port

QUOTA = "You exceeded your current quota, please check your plan and billing details."
UNFINISHED = {"choices": [{"delta": {"content": json.dumps(CLEAN)}}]}

PERMANENT = {
    "wrong key": (failure(401, "Incorrect API key provided"), "refused the API key"),
    "gemini's wrong key": (in_array("API key not valid."), "refused the API key"),
    "no access": (failure(403, "Region not supported"), "denied access to juror"),
    "openai's empty account": (failure(429, QUOTA, "insufficient_quota"), "out of credit"),
    "deepseek's": (failure(402, "Pay up"), "out of credit"),
    "dashscope's": (failure(400, "Access denied", "Arrearage"), "out of credit"),
    "zhipu's": (failure(429, "余额不足", "1113"), "out of credit"),
    "anthropic's": (failure(400, "Your credit balance is too low"), "out of credit"),
    "one inside a 200": (failure(200, "Provider returned error", 402), "out of credit"),
    "filtered prompt": (failure(400, "Filtered", "content_filter"), "content filter"),
    "wrong path": (Http(404, "404 page not found"), "OPENAI_BASE_URL"),
    "a login page": (Http(200, "<!doctype html><p>Sign in", {"Content-Type": "text/html"}), "OPENAI_BASE_URL"),
}
TRANSIENT = {
    "rate limit": (failure(429, "Slow down"), "rate limit"),
    "dashscope's minute": (failure(429, "Allocated quota exceeded", "insufficient_quota"), "rate limit"),
    "gemini's minute": (Http(429, [{"error": {"message": QUOTA, "status": "RESOURCE_EXHAUSTED"}}]), "rate limit"),
    "overloaded": (failure(529, "Overloaded"), "error 529"),
    "a proxy's page": (Http(502, "<html>Bad Gateway</html>"), "error 502"),
    "silent gateway": (Http(504, ""), "DIFFJURY_MODEL_STREAM"),
    "error inside a 200": (failure(200, "Provider returned error", 502), "error 502"),
    "error inside a choice": (Http(200, {"choices": [{"error": {"code": 503}, "message": {}}]}), "error 503"),
    "no choices": (Http(200, {"choices": []}), "failed"),
    "broken JSON": (Http(200, '{"choices": [{"mess'), "broken"),
    "another shape": (Http(200, {"choices": ["yes"]}), "broken"),
    "nothing": (Http(200, ""), "broken"),
    "zhipu's network error": (Says(json.dumps(CLEAN), finish="network_error"), "broken"),
    "a stream that stops": (stream(UNFINISHED), "broken"),
    "an error in a stream": (stream(UNFINISHED, {"error": {"code": 503}}), "error 503"),
    "a dropped connection": (HANG_UP, "could not be reached"),
}


@pytest.mark.parametrize(("answer", "cause"), PERMANENT.values(), ids=PERMANENT)
def test_a_permanent_error_is_reported_without_a_retry(fake, answer, cause):
    fake.intercept = lambda call: answer
    error = error_of(session(fake))
    assert cause in str(error)
    assert (error.retry_after, len(fake.calls)) == (None, 1)


@pytest.mark.parametrize(("answer", "cause"), TRANSIENT.values(), ids=TRANSIENT)
def test_a_transient_error_is_retried_and_then_reported_as_transient(fake, answer, cause):
    model = session(fake)
    fake.script(answer, answer)
    assert model.ask(question()).value.score == 9
    fake.intercept = lambda call: answer
    error = error_of(model)
    assert cause in str(error)
    assert error.retry_after > 0
    assert len(fake.calls) <= (11 if cause == "rate limit" else 6)


def test_a_request_above_the_limit_for_a_minute_is_too_long_rather_than_waited_for(fake):
    message = "Request too large for juror on tokens per min (TPM): Limit 30000, Requested 50000."
    fake.intercept = lambda call: failure(429, message, "rate_limit_exceeded")
    assert isinstance(error_of(session(fake)), TooLong)


@pytest.mark.parametrize(
    "message",
    [
        "However, the model is loaded with context length of only 4096 tokens, which is not enough.",
        "The number of tokens to keep is greater than the context length (n_keep: 10247 >= n_ctx: 4096).",
        "Cannot truncate prompt with n_keep (11378) >= n_ctx (4096)",
        "The input (9000 tokens) is longer than the model's context length (4096 tokens).",
        "Your request exceeded model token limit: 4096 (requested: 9000)",
        "This model's maximum prompt length is 4096 but the request contains 9000 tokens.",
    ],
)
def test_an_overflow_in_other_words_is_too_long_and_its_window_is_learnt(fake, message):
    fake.intercept = lambda call: failure(400, message)
    assert isinstance(error_of(session(fake)), TooLong)
    assert fake.calls[-1].body["max_tokens"] < 4096


@pytest.mark.parametrize("status", [400, 401, 403, 404, 429, 500])
def test_no_cause_holds_a_key_or_an_address_and_no_trace_a_key(fake, status):
    key, trace = fake.env["OPENAI_API_KEY"], Trace()
    fake.intercept = lambda call: failure(status, f"{key} failed at 10.1.2.3")
    cause = str(error_of(session(fake, trace=trace)))
    assert not any(secret in cause for secret in (key, "10.1.2.3", "127.0.0.1"))
    assert "failed at 10.1.2.3" in trace.spans[0].error
    assert key not in repr(trace.spans)


def test_a_server_that_is_down_is_a_transient_error(fake):
    error = error_of(session(fake, openai_base_url=f"http://127.0.0.1:{reserved_port()}/v1"))
    assert "could not be reached" in str(error)
    assert error.retry_after


def test_a_header_that_cannot_be_sent_is_named(fake):
    error = error_of(session(fake, model_headers={"X-Team": "“shop”"}))
    assert "DIFFJURY_MODEL_HEADERS" in str(error)
    assert error.retry_after is None


def test_a_missing_model_is_reported_with_the_closest_names(fake):
    fake.models = [*(f"other-{n}" for n in range(50)), "juror-2", "http://10.1.2.3/private"]
    cause = str(error_of(session(fake)))
    assert "no model named juror" in cause
    assert "The server has: juror-2, other-" in cause
    assert cause.count("other-") == 19
    assert "10.1.2.3" not in cause


def test_retry_after_is_waited_out(fake):
    fake.script(failure(429, retry_after=0.2))
    session(fake).ask(question())
    assert fake.calls[1].started - fake.calls[0].ended >= 0.2


@pytest.mark.parametrize(
    "answer",
    [
        lambda call: failure(429, retry_after=600),
        lambda call: failure(503, retry_after=formatdate(time.time() + 600, usegmt=True)),
        lambda call: Http(429, {}, {"retry-after-ms": "600000"}),
        lambda call: Http(429, [{"error": {"details": [{"retryDelay": "600s"}]}}]),
    ],
)
def test_a_pause_longer_than_the_deadline_is_left_to_the_caller(fake, answer):
    fake.script(answer)
    model = session(fake)
    assert error_of(model).retry_after == pytest.approx(600, abs=30)
    assert len(fake.calls) == 1
    assert model.ask(question()).value.score == 9


@pytest.mark.parametrize("status", [200, 500])
def test_blank_lines_do_not_keep_a_call_alive(fake, status):
    fake.script(Http(status, {"choices": [{"message": {"content": json.dumps(CLEAN)}}]}, trickle=3))
    error = error_of(session(fake, model_timeout=0.2))
    assert "within 0.2 seconds" in str(error)
    assert error.retry_after


def test_a_silent_server_times_out(fake):
    fake.gate.clear()
    assert "timed out" in str(error_of(session(fake, model_timeout=0.2)))


@pytest.mark.parametrize("answer", [failure(503), failure(402), failure(404, "No such model"), "LGTM"], ids=str)
def test_the_fallback_answers_when_the_model_cannot(fake, answer):
    fake.intercept = lambda call: answer if call.model == "juror" else None
    cache = Cache()
    assert session(fake, fallback_model="spare", cache=cache).ask(question()).model == "spare"
    fake.calls.clear()
    assert session(fake, fallback_model="spare", cache=cache).ask(question()).model == "spare"
    assert not fake.calls


def test_a_model_that_is_down_is_not_waited_for_by_each_question(fake):
    fake.intercept = lambda call: failure(503) if call.model == "juror" else None
    model = session(fake, fallback_model="spare")
    model.ask(question())
    fake.calls.clear()
    model.ask(question())
    assert [call.model for call in fake.calls] == ["spare"]


def test_the_fallback_takes_over_a_tool_loop_without_the_other_model_s_turns(fake):
    fake.script(use("read_file", path="a.py"), failure(402))
    assert session(fake, fallback_model="spare").ask(question("x", READ)).model == "spare"
    assert [message["role"] for message in fake.calls[-1].messages] == ["system", "user"]
    assert "the text of a.py" in fake.calls[-1].prompt


def test_when_both_models_fail_the_first_cause_is_reported_and_either_may_recover(fake):
    fake.intercept = lambda call: failure(402) if call.model == "juror" else failure(429, retry_after=900)
    error = error_of(session(fake, fallback_model="spare"))
    assert "out of credit" in str(error)
    assert error.retry_after == 900


def test_the_fallback_s_smaller_window_becomes_the_review_s(fake):
    overflow = failure(400, "The maximum context length is 3000 tokens")
    fake.intercept = lambda call: failure(402) if call.model == "juror" else overflow
    model = session(fake, fallback_model="spare")
    assert isinstance(error_of(model), TooLong)
    assert model.window <= 3000
