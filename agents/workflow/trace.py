"""A timeline of what a review did."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

SpanKind = Literal["step", "model", "tool"]

_step: ContextVar[str | None] = ContextVar("step", default=None)


@dataclass
class Span:
    kind: SpanKind
    name: str
    started: float
    """Seconds since the trace began."""
    seconds: float | None = None
    """None while it runs."""
    error: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    """JSON values, with secrets already masked."""
    within: str | None = None
    """The step that it ran in."""


class Trace:
    """Safe to share between threads. `watch` sees each span as it starts and as it ends."""

    def __init__(self, watch: Callable[[Span], None] = lambda span: None) -> None:
        self.spans: list[Span] = []
        self._watch = watch
        self._began = time.monotonic()

    @contextmanager
    def span(self, kind: SpanKind, name: str, **data: Any) -> Iterator[Span]:
        span = Span(kind, name, self._elapsed(), data=data, within=_step.get())
        self.spans.append(span)
        self._watch(span)
        outer = _step.set(name if kind == "step" else span.within)
        try:
            yield span
        except BaseException as error:
            span.error = span.error or type(error).__name__
            raise
        finally:
            _step.reset(outer)
            span.seconds = self._elapsed() - span.started
            self._watch(span)

    def _elapsed(self) -> float:
        return time.monotonic() - self._began
