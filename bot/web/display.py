"""Prepares numbers, times, charts and timelines for the templates.

Sizes are in percent, so that an SVG fills any width while its labels keep their size.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, count

from agents.workflow.trace import Span
from bot.store.figures import Day

UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def compact(number: float) -> str:
    """Three figures at most: 950, 12.4k, 1.25M."""
    for suffix in ("", "k", "M"):
        if number < 999.5:
            return f"{number:.3g}{suffix}"
        number /= 1000
    return f"{number:,.1f}B"


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    return "{} min {} s".format(*divmod(round(seconds), 60))


def relative(moment: float) -> str:
    """A page without scripts does not know its reader's time zone, and this needs none."""
    ahead = moment - time.time()
    for unit, seconds in UNITS:
        if count := int(abs(ahead) // seconds):
            return f"in {count} {unit}" if ahead > 0 else f"{count} {unit} ago"
    return "just now"


def utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S}Z"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def indented(text: str) -> str:
    """JSON is laid out for reading, and anything else is left as it is."""
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()
    except (ValueError, RecursionError):
        return text


FILTERS = (compact, duration, relative, utc, counted, indented)


@dataclass(frozen=True)
class Piece:
    name: str
    value: int
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    label: str
    pieces: list[Piece]


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    ceiling: int
    totals: dict[str, int]


def columns(days: Sequence[Day], names: Sequence[str]) -> Chart:
    """A column for each day, which stacks these of its fields from the bottom up."""
    stacks = [[getattr(day, name) for name in names] for day in days]
    ceiling = _round_above(max(map(sum, stacks)))

    def column(day: Day, values: list[int]) -> Column:
        date, stacked = datetime.fromtimestamp(day.start, UTC), zip(names, values, accumulate(values), strict=True)
        pieces = [
            Piece(name, value, 100 - 100 * upto / ceiling, 100 * value / ceiling) for name, value, upto in stacked
        ]
        return Column(f"{date.day} {date:%b}", pieces)

    totals = {name: sum(getattr(day, name) for day in days) for name in names}
    return Chart(list(map(column, days, stacks)), ceiling, totals)


def _round_above(highest: int) -> int:
    """Its half is whole too, for the line across the middle."""
    rounds = (step * 10**power for power in count() for step in (2, 3, 4, 5, 6, 8, 10))
    return int(next(each for each in rounds if each >= highest and each % 2 == 0))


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
