import threading
from typing import Annotated, Literal

import pytest
from pydantic import Field

from agents.llm.model import TooLong
from agents.llm.tokens import estimate
from agents.llm.tools import tool
from tests.agents.llm.asking import CLEAN, READ, code, error_of, question, session
from tests.fakes.model import FakeModel, Says, failure, use


def search(text: Annotated[str, Field(description="Exact.")], at: Literal["head", "base"] = "head") -> str:
    """Find text
    in the repository."""
    if not text:
        raise ValueError("give some text")
    return f"{text} at {at}" if text != "crash" else {}["/srv/private"]


def long_file(path: str) -> str:
    """Read a long file."""
    return f"start of {path}\n{code(2000)}"


def test_a_tool_is_described_by_its_signature_and_docstring():
    made = tool(search)
    assert (made.name, made.description) == ("search", "Find text in the repository.")
    assert made.parameters == {
        "type": "object",
        "required": ["text"],
        "properties": {
            "text": {"type": "string", "description": "Exact."},
            "at": {"type": "string", "enum": ["head", "base"]},
        },
    }


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (use("search", text="tax"), "tax at head"),
        (use("grep", text="tax"), "Error: there is no such tool. The tools are: search."),
        (use("search"), "Error: bad arguments. text: Field required"),
        (use("search", text="tax", at="tip"), "Error: bad arguments. at: Input should be 'head' or 'base'"),
        (use("search", text="tax", limit=3), "Error: bad arguments. limit: Extra inputs"),
        (Says(calls=(("search", '{"text": '),)), "Error: bad arguments. JSON: Invalid JSON"),
        (use("search", text=""), "Error: give some text"),
        (use("search", text="crash"), "Error: the tool failed."),
    ],
)
def test_the_model_is_told_a_result_or_its_mistake(fake, call, told):
    fake.script(call)
    assert session(fake).ask(question("x", tool(search))).value.score == 9
    assert fake.calls[1].results[0].startswith(told)


def test_a_round_s_calls_run_side_by_side_up_to_a_limit(fake):
    together = threading.Barrier(8, timeout=10)

    def meet(name: int) -> str:
        together.wait()
        return str(name)

    fake.script(sum((use("meet", name=n) for n in range(9)), Says()))
    session(fake).ask(question("x", tool(meet)))
    assert fake.calls[1].results == [*"01234567", "Error: at most 8 calls at a time."]


@pytest.mark.parametrize("dialect", ["plain", "anthropic", "gemini", "openai"])
def test_after_six_rounds_the_answer_is_asked_for(dialect):
    with FakeModel(dialect) as fake:
        fake.answers["quality"] = lambda call: use("read_file", path=f"{len(call.results)}.py") if call.tools else CLEAN
        model = session(fake)
        assert model.ask(question("x", READ)).value.score == 9
    assert model.usage.model_calls == 7
    assert all(f"the text of {n}.py" in fake.calls[-1].prompt for n in range(6))
    assert "Give your answer now" in fake.calls[-1].prompt


def test_a_repeat_is_not_run_and_a_round_of_repeats_ends_the_loop(fake):
    first, reordered = use("search", text="a", at="base"), use("search", at="base", text="a")
    fake.script(first, reordered + use("search", text="b"), first)
    session(fake).ask(question("x", tool(search)))
    assert [result[:20] for result in fake.calls[2].results] == ["a at base", "You already made thi", "b at head"]
    assert [bool(call.tools) for call in fake.calls] == [True, True, True, False]


def test_a_slow_tool_is_not_waited_for(fake):
    released = threading.Event()

    def stall() -> str:
        return str(released.wait(30))

    fake.script(use("stall") + use("read_file", path="a.py"))
    session(fake).ask(question("x", tool(stall, timeout=0.05), READ))
    released.set()
    assert fake.calls[1].results == ["Error: the tool took too long. Ask for less.", "the text of a.py"]


def test_long_results_are_capped_and_trimmed_ones_can_be_requested_again(fake):
    fake.script(*(use("long_file", path=name) for name in "abcdea"))
    session(fake).ask(question("x", tool(long_file)))
    assert fake.calls[1].results[0].endswith("Ask for less to see the rest.]")
    assert estimate(fake.calls[1].results[0]) < 4100
    oldest, *_, newest = fake.calls[5].results
    assert oldest.startswith("start of a")
    assert estimate(oldest) < 100 < 3000 < estimate(newest)
    assert fake.calls[6].prompt.count("start of a") == 2


def test_results_are_fitted_to_a_small_window(fake):
    fake.script(use("long_file", path="a") + use("long_file", path="b"))
    session(fake, context_tokens=4000).ask(question(code(60), tool(long_file)))
    assert 2500 < estimate(fake.calls[1].prompt) < 3400


def test_a_tool_can_ask_the_model_even_with_one_slot(fake):
    model = session(fake, model_concurrency=1)

    def delegate(task: str) -> str:
        return f"scored {model.ask(question(task)).value.score}"

    fake.script(use("delegate", task="look closer"))
    model.ask(question("x", tool(delegate, timeout=None)))
    assert fake.calls[2].results == ["scored 9.0"]

    fake.script(use("delegate", task="look closer"), failure(413))
    assert isinstance(error_of(model, question("x", tool(delegate, timeout=None))), TooLong)


def test_a_call_over_the_limit_can_be_made_in_the_next_round(fake):
    fake.script(sum((use("search", text=str(n)) for n in range(9)), Says()), use("search", text="8"))
    session(fake).ask(question("x", tool(search)))
    assert fake.calls[2].results[-1] == "8 at head"
