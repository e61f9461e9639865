"""`--trace FILE`: what a review asked and was told, for someone with no dashboard."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from agents.secrets import mask
from agents.workflow.trace import Trace
from bot.cli.options import CannotRun


@contextmanager
def saving(trace: Trace, path: Path | None) -> Iterator[None]:
    """Writes however the block ends, and not before: a new file would be among the working changes."""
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
