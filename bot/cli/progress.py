"""One line on a terminal that says what the review is doing."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agents.workflow.trace import Span, Trace


@contextmanager
def watched_trace() -> Iterator[Trace]:
    """Shows nothing unless standard error is a terminal."""
    if not sys.stderr.isatty():
        yield Trace()
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Reading the change") as status:
        yield Trace(_describing(lambda line: status.update(Text(line))))


def _describing(show: Callable[[str], None]) -> Callable[[Span], None]:
    running: dict[int, Span] = {}
    answers: list[Span] = []
    lock = threading.Lock()

    def watch(span: Span) -> None:
        with lock:
            if span.seconds is None:
                running[id(span)] = span
            elif running.pop(id(span), None) and span.kind == "model":
                answers.append(span)
            steps = dict.fromkeys(step.name.replace("_", " ") for step in running.values() if step.kind == "step")
            calls = len(answers) + sum(call.kind == "model" for call in running.values())
            inputs = f" ({len(answers)} of {calls} model calls done)" if calls else ""
            show(f"Reviewing: {', '.join(steps)}{inputs}" if steps else "Reviewing")

    return watch
