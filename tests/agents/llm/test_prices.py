import json

import pytest

from agents.llm.prices import priced
from agents.types.review import Usage
from bot.render.numbers import dollars
from config import Settings
from tests.agents.llm.asking import CLEAN, question, session
from tests.fakes.model.script import Http

CALL = Usage(model_calls=1, input_tokens=1_000, cached_input_tokens=400, output_tokens=100)
GPT_4O = (600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6


@pytest.mark.parametrize(
    ("server", "model", "cost"),
    [
        (None, "gpt-4o", GPT_4O),
        ("https://gateway.example/v1", "openai/gpt-4o", GPT_4O),
        ("http://localhost:11434/v1", "deepseek-r1:7b", None),
        ("http://localhost:8000/v1", "gpt-oss-20b", None),
        (None, "not-listed", None),
    ],
)
def test_a_call_has_its_list_price_or_an_unknown_one(server, model, cost):
    assert priced(CALL, model, Settings(openai_base_url=server)).cost == pytest.approx(cost)


def test_the_default_model_has_a_price():
    assert priced(CALL, Settings().model, Settings()).cost > 0


@pytest.mark.parametrize(
    "reported",
    [
        {"completion_tokens": 300, "completion_tokens_details": {"reasoning_tokens": 200}, "total_tokens": 1_300},
        {"completion_tokens": 100, "total_tokens": 1_300},
    ],
    ids=["reasoning within the completion", "reasoning only in the total"],
)
def test_cached_input_and_reasoning_are_charged_at_the_operators_prices(fake, reported):
    usage = {"prompt_tokens": 1_000, "prompt_tokens_details": {"cached_tokens": 400}, **reported}
    choice = {"message": {"content": json.dumps(CLEAN)}, "finish_reason": "stop"}
    fake.intercept = lambda call: Http(200, {"choices": [choice], "usage": usage})
    model = session(fake, model_prices='{"juror": {"input": 2, "cached_input": 0.5, "output": 10}}')
    model.ask(question())
    assert model.usage.cost / len(fake.calls) == pytest.approx((600 * 2 + 400 * 0.5 + 300 * 10) / 1e6)


def test_an_unknown_cost_is_never_shown_as_zero():
    stored = Usage.model_validate({"model_calls": 2, "input_tokens": 900, "output_tokens": 50})
    known = Usage(model_calls=1, cost=0.004)
    shown = [dollars(usage.cost) for usage in (stored, known + stored, known + Usage(), Usage())]
    assert shown == ["unknown", "unknown", "$0.0040", "$0.00"]
