"""Policy refusals, malformed tool calls, refusals that give no reason, and fields that only some servers know."""

import json

import pytest

from agents.llm import ModelServer
from agents.workflow.trace import Trace
from tests.agents.llm.asking import CLEAN, READ, error_of, question, session
from tests.fakes.model import FakeModel, Http, Says, failure, use
from tests.fakes.model.wire import stream

POLICY = {
    "cyber": failure(400, "This request was flagged.", "cyber_policy"),
    "bio": failure(403, "Not allowed.", "bio_policy"),
    "inside a 200": failure(200, "Stopped.", "misalignment_policy_violation"),
    "in a stream": stream({"error": {"code": "cyber_policy"}}),
    "by the model": Says(refusal="No."),
}
MALFORMED = {
    "gemini": Says("", finish="function_call_filter: MALFORMED_FUNCTION_CALL"),
    "with no message": Http(200, {"choices": [{"finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
    "groq": failure(400, "Failed to call a function.", "tool_use_failed"),
}


@pytest.mark.parametrize("answer", POLICY.values(), ids=POLICY)
def test_a_policy_refusal_is_sent_once_and_not_blamed_on_the_settings(fake, answer):
    fake.intercept = lambda call: answer
    error = error_of(session(fake, fallback_model="spare"), question("x", READ))
    assert "A person needs to review it" in str(error)
    assert (error.retry_after, len(fake.calls)) == (None, 1)


@pytest.mark.parametrize("answer", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_tool_call_is_tried_again_with_tools(fake, answer):
    fake.script(answer)
    assert session(fake).ask(question("x", READ)).value.score == 9
    assert fake.calls[1].tools


def test_thinking_that_only_the_total_shows_is_charged_even_for_a_broken_answer(fake):
    usage = {"prompt_tokens": 100, "completion_tokens": 0, "total_tokens": 5100}
    fake.script(Http(200, {"choices": [{"finish_reason": "MALFORMED_FUNCTION_CALL"}], "usage": usage}))
    (model := session(fake)).ask(question("x", READ))
    assert model.usage.model_calls == 2
    assert model.usage.output_tokens > 5000


@pytest.mark.parametrize(
    "script", [[failure(400, "No.")], [use("read_file", path="a.py"), failure(400, "Bad tool call in message 2")]]
)
def test_an_unexplained_refusal_leaves_other_reviews_their_tools(fake, script):
    server = ModelServer(fake.settings())
    fake.script(*script)
    server.session(trace=Trace()).ask(question("x", READ))
    assert not fake.calls[-1].tools
    server.session(trace=Trace()).ask(question("y", READ))
    assert fake.calls[-1].tools


def identifier(fake, server, person):
    server.session(trace=Trace(), person=person).ask(question("x", READ))
    return fake.calls[-1].body.get("safety_identifier")


def test_openai_is_told_people_apart_without_their_names():
    with FakeModel("openai") as fake:
        server = ModelServer(fake.settings())
        ada, again, bob = (identifier(fake, server, person) for person in ("ada.l", "Ada.L", "bob"))
    assert ada == again != bob
    assert "ada.l" not in ada


def test_a_gateway_gets_the_identifier_once_it_has_passed_on_a_policy_refusal(fake):
    server = ModelServer(fake.settings())
    assert not identifier(fake, server, "ada")
    fake.script(POLICY["cyber"])
    error_of(server.session(trace=Trace()))
    assert identifier(fake, server, "ada")


def test_only_a_tool_loop_that_has_begun_writes_to_openai_s_cache():
    with FakeModel("openai") as fake:
        fake.script(use("read_file", path="a.py"))
        (model := session(fake)).ask(question("x", READ))
        model.ask(question())
    options = [call.body.get("prompt_cache_options") for call in fake.calls if call.status == 200]
    assert options == [{"mode": "explicit"}, None, {"mode": "explicit"}]


@pytest.mark.parametrize("field", ["prompt_cache_options", "safety_identifier"])
def test_a_model_that_refuses_one_of_openai_s_fields_loses_only_that(field):
    with FakeModel("openai") as fake:
        fake.intercept = lambda call: failure(400, f"Unknown parameter: {field}") if field in call.body else None
        session(fake).ask(question("x", READ))
    assert fake.calls[-2].body.keys() - fake.calls[-1].body.keys() == {field}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("alive", ["data:", "data: ", "data", "event: ping", "event: ping\ndata:", "id: 7", ": ping"])
def test_a_stream_s_keep_alives_are_skipped(fake, alive, newline):
    answer = json.dumps(CLEAN)
    chunks = [{"delta": {"content": answer[:5]}}, {"delta": {"content": answer[5:]}, "finish_reason": "stop"}]
    events = "".join(f"{alive}\n\ndata: {json.dumps({'choices': [chunk]})}\n\n" for chunk in chunks) + alive
    fake.script(Http(200, events.replace("\n", newline), {"Content-Type": "text/event-stream"}))
    session(fake, model_stream=True).ask(question())
    assert len(fake.calls) == 1
