"""The geometry of a chart, in percent, so that its SVG fills any width and its labels keep their size. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate, count

from bot.store.figures import Day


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
