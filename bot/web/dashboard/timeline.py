"""A trace as rows: each step, with the model and tool calls made in it underneath. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.workflow.trace import Span


@dataclass(frozen=True)
class Row:
    position: int
    """Of the span in the trace."""
    span: Span
    left: float
    width: float
    """In percent of the whole."""


def timeline(spans: Sequence[Span]) -> list[Row]:
    """Agents run side by side, so by time alone their calls would be shuffled together."""
    whole = max((span.started + (span.seconds or 0) for span in spans), default=0) or 1
    steps: dict[str | None, int] = {}
    placed = []
    for position, span in enumerate(spans):
        if span.kind == "step":
            steps[span.name] = position
        placed.append((position if span.kind == "step" else steps.get(span.within, position), position))
    return [_row(position, spans[position], whole) for _, position in sorted(placed)]


def _row(position: int, span: Span, whole: float) -> Row:
    seconds = whole - span.started if span.seconds is None else span.seconds
    return Row(position, span, 100 * span.started / whole, 100 * seconds / whole)
