"""Shows a review's trace: as a progress line on the terminal, and as the file of `--trace`."""

import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from agents.secrets import mask
from agents.workflow.trace import Span, Trace
from bot.cli.options import CannotRun


@contextmanager
def watched_trace() -> Iterator[Trace]:
    """Yields a trace whose progress is shown on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield Trace()
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Reading the change") as status:
        yield Trace(_progress_watcher(lambda line: status.update(Text(line))))


def _progress_watcher(show: Callable[[str], None]) -> Callable[[Span], None]:
    running: dict[int, Span] = {}
    finished_calls: list[Span] = []
    lock = threading.Lock()

    def watch(span: Span) -> None:
        with lock:
            if span.seconds is None:
                running[id(span)] = span
            elif running.pop(id(span), None) and span.kind == "model":
                finished_calls.append(span)
            steps = dict.fromkeys(step.name.replace("_", " ") for step in running.values() if step.kind == "step")
            calls = len(finished_calls) + sum(call.kind == "model" for call in running.values())
            progress = f" ({len(finished_calls)} of {calls} model calls done)" if calls else ""
            show(f"Reviewing: {', '.join(steps)}{progress}" if steps else "Reviewing")

    return watch


@contextmanager
def saving(trace: Trace, path: Path | None) -> Iterator[None]:
    """Writes the trace when the block ends, even on an error. Any sooner, it could count as a working change."""
    if path and not path.exists() and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise CannotRun(f"--trace: {path.parent} is not a folder that can be written to")
    try:
        yield
    finally:
        if path:
            _write(trace, path)


def _write(trace: Trace, path: Path) -> None:
    spans = json.loads(json.dumps([vars(span) for span in trace.spans]), object_hook=_masked)
    try:
        with open(path, "w", opener=partial(os.open, mode=0o600)) as file:  # it holds source code
            print(json.dumps({"version": 1, "spans": spans}, indent=2), file=file)
    except OSError as error:
        raise CannotRun(f"--trace: {path}: {error.strerror}") from None


def _masked(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: mask(value) if isinstance(value, str) else value for name, value in fields.items()}
