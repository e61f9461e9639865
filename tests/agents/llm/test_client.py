from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from agents.llm import ModelServer
from agents.llm.model import ModelError
from agents.llm.tools import tool
from agents.types.message import text
from agents.types.review import Usage
from agents.workflow.trace import Trace
from tests.agents.llm.asking import CLEAN, READ, Cache, error_of, question, session
from tests.fakes.model import Http, failure, use


class Superseded(BaseException):
    pass


@dataclass
class Purse:
    left: int

    def reserve(self, tokens):
        if tokens > self.left:
            raise ModelError(text("The budget is spent."), retry_after=3600)
        self.left -= tokens

    def settle(self, reserved, spent):
        self.left += reserved - spent


def test_a_question_is_paid_for_once_whatever_the_dialect(fake):
    cache = Cache()
    fake.script(failure(400, "response_format is not supported"))
    first = session(fake, cache=cache).ask(question())
    again = session(fake, cache=cache, model_stream=True, budget=Purse(0))
    assert again.ask(question()) == first
    assert again.usage == Usage()


def test_another_question_or_model_is_paid_for(fake):
    cache = Cache()
    session(fake, cache=cache).ask(question())
    session(fake, cache=cache).ask(question("other"))
    session(fake, cache=cache, model="other").ask(question())
    session(fake, cache=cache, model_body={"reasoning_effort": "high"}).ask(question())
    assert len(fake.calls) == 4


def test_a_damaged_entry_is_paid_for_again(fake):
    cache = Cache()
    session(fake, cache=cache).ask(question())
    cache.stored = dict.fromkeys(cache.stored, "{")
    assert session(fake, cache=cache).ask(question()).value.score == 9


def test_a_restart_repeats_no_finished_round(fake):
    def stop_after_two():
        if len(fake.calls) == 2:
            raise Superseded

    cache = Cache()
    fake.script(use("read_file", path="a.py"), use("read_file", path="b.py"))
    with pytest.raises(Superseded):
        ModelServer(fake.settings()).session(trace=Trace(), cache=cache, checkpoint=stop_after_two).ask(
            question("x", READ)
        )
    session(fake, cache=cache).ask(question("x", READ))
    assert [len(call.results) for call in fake.calls] == [0, 1, 2]


def test_a_cached_answer_is_not_reused_after_a_file_that_it_read_changes(fake):
    versions, cache = iter(["old", "new"]), Cache()

    def read() -> str:
        return next(versions)

    fake.script(use("read"), CLEAN, CLEAN | {"score": 2})
    assert [session(fake, cache=cache).ask(question("x", tool(read))).value.score for _ in range(2)] == [9, 2]


def test_the_budget_is_charged_what_was_used_and_nothing_for_failures(fake):
    purse = Purse(30_000)
    fake.script(failure(503))
    model = session(fake, budget=purse)
    model.ask(question())
    assert (model.usage.model_calls, model.usage.input_tokens) == (1, fake.calls[1].tokens)
    assert purse.left == 30_000 - model.usage.input_tokens - model.usage.output_tokens


def test_a_spent_budget_stops_the_call_and_the_fallback(fake):
    error = error_of(session(fake, budget=Purse(100), fallback_model="spare"))
    assert (str(error), error.retry_after, fake.calls) == ("The budget is spent.", 3600, [])


def test_usage_is_estimated_when_the_server_reports_none(fake):
    fake.count = lambda call: None
    model = session(fake)
    model.ask(question())
    assert model.usage.input_tokens > 10 < model.usage.output_tokens


def test_all_reviews_share_one_limit(fake):
    server = ModelServer(fake.settings(model_concurrency=3))
    fake.gate.clear()
    with ThreadPoolExecutor(12) as pool:
        asked = [pool.submit(server.session(trace=Trace()).ask, question()) for _ in range(12)]
        fake.wait_for_calls(3)
        fake.gate.set()
    assert all(each.result().value.score == 9 for each in asked)
    assert fake.most_at_once == 3


def test_the_trace_has_each_call_with_secrets_masked(fake):
    secret, trace = "ghp_" + "Zq7Lm2Xv9Rt4" * 3, Trace()
    fake.script(use("read_file", path=secret), CLEAN | {"findings": [{"title": f"Leaks {secret}", "line": 1}]})
    session(fake, trace=trace).ask(question("the change", READ))
    asked, looked, answered = trace.spans
    assert [span.kind for span in trace.spans] == ["model", "tool", "model"]
    assert (asked.name, asked.data["model"], asked.data["request"]["user"]) == ("quality", "juror", "the change")
    assert looked.data["result"].startswith("the text of")
    assert "Leaks" in answered.data["answer"]
    assert secret not in repr(trace.spans)


def test_text_that_utf_8_cannot_hold_is_still_sent(fake):
    session(fake, cache=Cache()).ask(question("name = 'caf\udce9' # 名字"))
    assert "'caf?' # 名字" in fake.calls[0].prompt


def test_embeddings_come_back_in_order_and_are_metered(fake):
    model = session(fake, embedding_model="vectors")
    texts = ["word " * n for n in range(25)]
    assert [sum(vector) for vector in model.embed(texts)] == list(range(25))
    assert {call.model for call in fake.calls} == {"vectors"}
    assert model.usage.model_calls == len(fake.calls)


@pytest.mark.parametrize(
    "answer", [failure(200), Http(200, {"data": []}), Http(200, {"data": [{"embedding": "AAAA"}]})]
)
def test_bad_embeddings_are_a_failure(fake, answer):
    fake.intercept = lambda call: answer
    with pytest.raises(ModelError):
        session(fake, embedding_model="vectors").embed(["word"])


def test_embeddings_need_a_model(fake):
    with pytest.raises(ModelError, match="DIFFJURY_EMBEDDING_MODEL"):
        session(fake).embed(["word"])
