import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.llm import ModelServer, dialect
from agents.llm.dialect import first_guess
from agents.llm.model import TooLong
from agents.workflow.trace import Trace
from config.settings import Settings
from tests.agents.llm.asking import CLEAN, FLAW, READ, code, error_of, question, session
from tests.fakes.model import FakeModel, Http, Says, failure, use
from tests.fakes.model.dialects import DIALECTS
from tests.fakes.model.wire import stream

WITHOUT_TOOLS = {"azure", "ollama", "vllm", "llama.cpp"}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", DIALECTS)
def test_each_server_reviews_and_is_not_refused_twice(name, streamed):
    with FakeModel(name) as fake:
        fake.flaws = [FLAW]
        fake.answers["quality"] = lambda call: (
            use("read_file", path="a.py") + use("read_file", path="b.py")
            if call.tools and not call.results
            else fake.review(call)
        )
        model = session(fake, model_stream=streamed)
        for _ in range(2):
            fake.calls.clear()
            for asked in (question(), question(FLAW.quote, READ)):
                assert [found.title for found in model.ask(asked).value.findings] == [FLAW.title]
    assert {call.status for call in fake.calls} == {200}
    assert all(call.body.get("stream", False) == streamed for call in fake.calls)
    assert fake.calls[-1].results == ([] if name in WITHOUT_TOOLS else ["the text of a.py", "the text of b.py"])


@pytest.mark.parametrize("name", DIALECTS)
def test_each_server_s_overflow_shrinks_the_window_until_a_question_fits(name):
    with FakeModel(name, window=8192) as fake:
        model = session(fake)
        error = error_of(model, question(code(500)))
        assert isinstance(error, TooLong)
        assert error.retry_after is None
        assert 4096 < model.window <= 8192
        assert model.ask(question(code(200))).value.score == 9


def test_the_answer_limit_shrinks_to_fit_a_small_window():
    with FakeModel("vllm", window=4096) as fake:
        model = session(fake)
        assert model.ask(question()).value.score == 9
        assert model.window == 4096


def test_the_format_steps_down_to_plain_text_with_the_schema_in_the_prompt(fake):
    fake.intercept = lambda call: failure(400, "response_format is not supported") if call.format else None
    session(fake).ask(question())
    assert [call.format.get("type") for call in fake.calls] == ["json_schema", "json_object", None]
    assert '"required":["title","line","suggestion"]' in fake.calls[-1].prompt


def test_a_server_that_ignores_the_schema_is_still_told_the_shape(fake):
    session(fake).ask(question())
    assert (
        '{"score":number,"findings":[{"title":string,"line":integer,"suggestion":string|null}]}' in fake.calls[0].prompt
    )


def test_only_the_refused_parameter_is_dropped():
    with FakeModel("azure") as fake:
        session(fake).ask(question())
    assert fake.calls[-1].body.keys() == {"model", "messages", "response_format", "max_completion_tokens"}
    assert fake.calls[-1].schema


def test_an_error_that_echoes_the_request_does_not_name_its_parameters(fake):
    def refuse(call):
        problem = {"loc": ["body", "max_tokens"], "msg": "Extra inputs are not permitted", "input": call.body}
        return Http(422, {"detail": [problem]}) if "max_tokens" in call.body else None

    fake.intercept = refuse
    session(fake).ask(question("raise Error('maximum context length')"))
    assert fake.calls[-1].schema
    assert "temperature" in fake.calls[-1].body


@pytest.mark.parametrize(
    ("message", "refused"),
    [
        ("System role not supported", lambda call: call.messages[0]["role"] == "system"),
        ("This model only support stream mode", lambda call: not call.body.get("stream")),
    ],
)
def test_a_parameter_that_the_server_requires_is_sent(fake, message, refused):
    fake.intercept = lambda call: failure(400, message) if refused(call) else None
    session(fake).ask(question())
    assert [call.status for call in fake.calls] == [400, 200]
    assert "Review this change." in fake.calls[-1].prompt


def test_what_did_not_work_is_not_remembered(fake):
    model = session(fake)
    fake.intercept = lambda call: failure(400, "No.")
    assert "rejected the request (HTTP 400)" in str(error_of(model))
    assert len(fake.calls) <= 4
    fake.intercept = lambda call: None
    model.ask(question())
    assert fake.calls[-1].schema


def test_a_dialect_is_learned_per_model_and_shared_by_threads_and_reviews(fake):
    deepseek, azure = DIALECTS["deepseek"].refuse, DIALECTS["azure"].refuse
    fake.intercept = lambda call: deepseek(call) or azure(call) if call.model == "juror" else None
    server = ModelServer(fake.settings(fast_model="quick"))
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda n: server.session(trace=Trace()).ask(question(f"change {n}")), range(32)))
    fake.calls.clear()
    model = server.session(trace=Trace())
    assert [model.ask(question(tier=tier)).model for tier in ("main", "fast")] == ["juror", "quick"]
    assert [(call.status, call.format["type"]) for call in fake.calls] == [(200, "json_object"), (200, "json_schema")]


def test_a_learned_dialect_expires(fake, monkeypatch):
    monkeypatch.setattr(dialect, "MEMORY_SECONDS", 0)
    fake.script(failure(400, "response_format is not supported"))
    model = session(fake)
    model.ask(question())
    model.ask(question())
    assert fake.calls[-1].schema


@pytest.mark.parametrize(
    ("url", "api"),
    [
        (None, "responses"),
        ("https://eu.api.openai.com/v1", "responses"),
        ("https://api.openai.com.example/v1", "chat"),
        ("http://127.0.0.1:11434/v1", "chat"),
    ],
)
def test_only_openai_s_own_server_starts_with_the_responses_api(url, api):
    assert first_guess(Settings(openai_base_url=url)).api == api


@pytest.mark.parametrize(
    ("says", "cause"), [(Says(refusal="No."), "refused"), (Says(json.dumps(CLEAN), finish="length"), "cut off")]
)
def test_the_responses_api_stores_nothing_and_its_failures_are_reported(says, cause):
    with FakeModel("openai") as fake:
        fake.script(says)
        assert cause in str(error_of(session(fake), question("x", READ)))
    assert (fake.calls[-1].path, fake.calls[-1].body["store"]) == ("/v1/responses", False)


def test_an_azure_deployment_url_works_as_the_portal_shows_it():
    with FakeModel("azure") as fake:
        url = fake.url.replace("/v1", "/openai/deployments/juror/chat/completions?api-version=2024-10-21")
        session(fake, openai_base_url=url).ask(question())
    assert fake.calls[-1].path == "/openai/deployments/juror/chat/completions"


def test_the_operator_s_headers_and_fields_are_sent(fake):
    body = {"provider": {"require_parameters": True}, "temperature": None}
    session(fake, model_headers={"X-Team": "shop"}, model_body=body, openai_api_key=" key\n").ask(question())
    (call,) = fake.calls
    assert (call.agent, call.headers["x-team"], call.headers["authorization"]) == ("quality", "shop", "Bearer key")
    assert call.body["provider"] == {"require_parameters": True}
    assert "temperature" not in call.body


def test_the_operator_s_fields_are_never_dropped(fake):
    fake.intercept = lambda call: failure(400, "Unknown name: provider") if "provider" in call.body else None
    assert "rejected" in str(error_of(session(fake, model_body={"provider": {"data_collection": "deny"}})))
    assert len(fake.calls) == 1


def test_a_server_needs_no_key(fake):
    assert session(fake, openai_api_key=None).ask(question()).value.score == 9


def test_streamed_calls_that_share_an_index_stay_apart(fake):
    calls = [{"index": 0, "id": n, "function": {"name": "read_file", "arguments": {"path": n}}} for n in "ab"]
    fake.script(stream(*({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]} for call in calls)))
    session(fake, model_stream=True).ask(question("x", READ))
    assert fake.calls[-1].results == ["the text of a", "the text of b"]


def test_the_sdk_is_not_imported_until_there_is_a_server():
    script = "import sys, agents.llm.model, agents.llm.tokens, agents.llm.tools; sys.exit('openai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
