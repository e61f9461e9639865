"""Prepares numbers, times, charts and timelines for the templates.

Sizes are in percent, so that an SVG fills any width while its labels keep their size.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, count

import humanize

from agents.workflow.trace import Span
from bot.render.numbers import counted, dollars
from bot.store.figures import Day


def compact(number: float) -> str:
    """Rounds a count to three digits: 950, 12.4 k, 1.25 M."""
    return humanize.metric(number) if number >= 1000 else f"{number:.0f}"


def duration(seconds: float) -> str:
    """Formats a length of time: 250 ms, 2.50 s, 125 s, 20 minutes."""
    return humanize.metric(seconds, "s") if seconds < 600 else humanize.naturaldelta(seconds)


def relative_time(moment: float) -> str:
    """Formats a time as "5 minutes ago". Without scripts, a page cannot know the reader's time zone."""
    return humanize.naturaltime(datetime.fromtimestamp(moment, UTC))


def utc(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S}Z"


def indented(text: str) -> str:
    """Indents JSON. Any other text is returned unchanged."""
    try:
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode()
    except (ValueError, RecursionError):
        return text


def code_spans(text: object) -> list[str]:
    """Splits text so that every second part is what stood between single backticks."""
    return re.split(r"(?<!`)`([^`\n]+)`(?!`)", str(text))


FILTERS = (code_spans, compact, dollars, duration, humanize.intcomma, relative_time, utc, counted, indented)


@dataclass(frozen=True)
class Segment:
    name: str
    value: int
    top: float
    height: float


@dataclass(frozen=True)
class Column:
    label: str
    segments: list[Segment]


@dataclass(frozen=True)
class Chart:
    columns: list[Column]
    maximum: int
    totals: dict[str, int]


def columns(days: Sequence[Day], names: Sequence[str]) -> Chart:
    """Builds a chart with a column for each day. The named fields are stacked from the bottom up."""
    stacks = [[getattr(day, name) for name in names] for day in days]
    maximum = _axis_maximum(max(map(sum, stacks)))

    def column(day: Day, values: list[int]) -> Column:
        date, stacked = datetime.fromtimestamp(day.start, UTC), zip(names, values, accumulate(values), strict=True)
        segments = [
            Segment(name, value, 100 - 100 * top / maximum, 100 * value / maximum) for name, value, top in stacked
        ]
        return Column(f"{date.day} {date:%b}", segments)

    totals = {name: sum(getattr(day, name) for day in days) for name in names}
    return Chart(list(map(column, days, stacks)), maximum, totals)


def _axis_maximum(highest: int) -> int:
    """Returns the first round number from `highest` up. It is even, so the middle grid line has a whole label."""
    round_numbers = (step * 10**power for power in count() for step in (2, 3, 4, 5, 6, 8, 10))
    return int(next(each for each in round_numbers if each >= highest and each % 2 == 0))


@dataclass(frozen=True)
class TimelineRow:
    position: int
    """The span's index in the trace."""
    span: Span
    left: float
    width: float
    """Like `left`, in percent of the review's duration."""


def timeline(spans: Sequence[Span]) -> list[TimelineRow]:
    """Lists each step, followed by its calls. Sorting by time would mix the calls of parallel agents."""
    total = max((span.started + (span.seconds or 0) for span in spans), default=0) or 1
    steps: dict[str | None, int] = {}
    placed = []
    for position, span in enumerate(spans):
        if span.kind == "step":
            steps[span.name] = position
        placed.append((position if span.kind == "step" else steps.get(span.within, position), position))
    return [_row(position, spans[position], total) for _, position in sorted(placed)]


def _row(position: int, span: Span, total: float) -> TimelineRow:
    seconds = total - span.started if span.seconds is None else span.seconds
    return TimelineRow(position, span, 100 * span.started / total, 100 * seconds / total)
