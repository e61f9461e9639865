"""What is kept of a long conversation."""

import pytest

from agents.conversation import memory
from agents.conversation.memory import Memory, Turn, condense, format_history
from agents.llm import ModelServer
from agents.llm.tokens import estimate
from agents.workflow.trace import Trace
from tests.fakes.model import FakeModel, failure

BOUND = memory.OPENING_TOKENS + memory.SUMMARY_TOKENS + memory.TURN_TOKENS + memory.RECENT_TOKENS + 100


@pytest.fixture
def model():
    with FakeModel() as fake:
        fake.answers["summariser"] = {"summary": "They talked and talked. " * 500}
        fake.session = ModelServer(fake.settings()).session(trace=Trace())
        yield fake


def chatter(count, words=60):
    return [Turn(number, "dev", f"Remark{number} " + "and so on " * (words // 3)) for number in range(1, count + 1)]


def test_a_short_conversation_is_shown_in_full_without_a_model_call(model):
    turns = chatter(4)
    assert condense(Memory(), turns, model.session) == Memory() and not model.calls
    shown = format_history(Memory(), turns, Turn(5, "dev", "Well?"))
    assert all(shown.count(turn.text) == 1 for turn in turns)


@pytest.mark.parametrize("words", [60, 20_000])
def test_a_backlog_is_summarised_in_parts_within_the_token_limits(model, words):
    turns = chatter(12 if words > 60 else 80, words)
    kept = condense(Memory(), turns, model.session)
    heard = " ".join(call.prompt for call in model.calls)
    assert all(heard.count(f"Remark{turn.id} ") == (turn.id <= kept.through) for turn in turns)
    assert (
        len(model.calls) > 1 and max(estimate(call.prompt) for call in model.calls) < memory.SUMMARY_INPUT_TOKENS + 600
    )
    shown = format_history(kept, turns, Turn(99, "dev", "And so on?"))
    assert estimate(shown) < BOUND and f"Remark{turns[-1].id} " in shown


def test_a_failed_summary_loses_no_turn_and_an_old_one_is_found_by_its_words(model):
    model.intercept = lambda call: failure(401)
    turns = chatter(40)
    turns[9] = Turn(10, "dev", "仓库在特罗姆瑟。The depot closes at nine.")
    assert condense(Memory(), turns, model.session) == Memory()
    for question in ("When do depots close?", "仓库在哪里？"):
        shown = format_history(Memory(), turns, Turn(99, "dev", question))
        assert "closes at nine" in shown and estimate(shown) < BOUND
