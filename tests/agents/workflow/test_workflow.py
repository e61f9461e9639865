import threading

import pytest

from agents.workflow import (
    UnwrittenKey,
    Workflow,
    conditional,
    fall_back,
    loop,
    optional,
    parallel,
    retry,
    sequence,
    step,
)
from agents.workflow.trace import Trace


def length(word: str) -> int:
    return len(word)


def halve(number: int) -> int:
    return number // 2


def is_even(number: int) -> bool:
    return number % 2 == 0


def is_long(word: str) -> bool:
    return len(word) > 4


def run(steps, word, result=int, trace=None):
    return Workflow(steps, (str,), result).run({str: word}, trace or Trace())


@pytest.mark.parametrize(
    "steps",
    [
        sequence(step(halve), step(length)),
        parallel(step(length), step(halve)),
        sequence(optional(step(length), when=is_long), step(halve)),
        sequence(),
    ],
    ids=["wrong order", "a sibling's key", "only sometimes written", "no result"],
)
def test_a_key_that_nobody_wrote_is_named_when_the_workflow_is_built(steps):
    with pytest.raises(UnwrittenKey, match="int"):
        Workflow(steps, (str,), int)


def test_branches_run_together_and_report_in_order():
    together = threading.Barrier(2, timeout=10)

    def meeting(number):
        def meet() -> int:
            together.wait()
            return number

        return step(meet)

    def collect(numbers: list[int]) -> tuple:
        return tuple(numbers)

    assert run(sequence(parallel(meeting(1), meeting(2)), step(collect)), "", tuple) == (1, 2)


def test_a_condition_picks_one_branch():
    steps = conditional((is_long, sequence(step(length), step(halve))), otherwise=step(length))
    assert [run(steps, word) for word in ("abc", "abcdefgh")] == [3, 4]


def test_a_loop_stops_when_done_or_at_its_limit():
    steps = sequence(step(length), loop(step(halve), while_=is_even, at_most=2))
    assert [run(steps, "x" * size) for size in (6, 16)] == [3, 4]


def test_retry_and_fall_back_handle_errors():
    tries = []

    def flaky(word: str) -> int:
        tries.append(word)
        if len(tries) < 4:
            raise OSError("busy")
        return 1

    def explain(error: Exception) -> int:
        return -len(str(error))

    trace = Trace()
    with pytest.raises(OSError, match="busy"):
        run(step(flaky), "", trace=trace)
    assert [(span.name, span.error) for span in trace.spans] == [("flaky", "OSError")]
    assert run(fall_back(step(flaky), to=explain), "") == -4
    assert run(retry(step(flaky), on=OSError), "") == 1
