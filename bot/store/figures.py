"""Statistics over all repositories. Only the dashboard may show them."""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from bot.store.costs import total
from bot.store.database import DAY, Database
from bot.store.tables import costs, findings, runs

_VERDICTS = sa.select(
    *(sa.func.count().filter(runs.c.verdict == verdict) for verdict in ("approve", "request_changes", "hold")),
    sa.func.coalesce(sa.func.sum(runs.c.seconds), 0),
).where(runs.c.published, runs.c.started >= sa.bindparam("start"), runs.c.started < sa.bindparam("end"))
_TOKENS = sa.select(total(costs.c.input_tokens), total(costs.c.output_tokens)).where(
    costs.c.started >= sa.bindparam("start"), costs.c.started < sa.bindparam("end")
)


@dataclass(frozen=True)
class Day:
    start: float
    """Midnight, UTC."""
    approve: int = 0
    request_changes: int = 0
    hold: int = 0
    seconds: float = 0
    """The total time of those reviews."""
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def reviews(self) -> int:
        return self.approve + self.request_changes + self.hold

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class FindingOutcomes:
    """How many of one agent's or one rule's findings were fixed, dismissed or left open."""

    name: str
    fixed: int
    dismissed: int
    open: int

    @property
    def total(self) -> int:
        return self.fixed + self.dismissed + self.open


def days(database: Database, count: int, now: float) -> list[Day]:
    """The last `count` days, oldest first, including empty ones. Tokens also count for runs with no verdict."""
    today = now // DAY * DAY
    with database.read() as connection:
        return [_day(connection, today - back * DAY) for back in reversed(range(count))]


def _day(connection: sa.Connection, start: float) -> Day:
    """Each query reads one range of an index. Grouping by day in one query would sort every row."""
    period = {"start": start, "end": start + DAY}
    figures: list[Any] = [each for query in (_VERDICTS, _TOKENS) for each in connection.execute(query, period).one()]
    return Day(start, *figures)


def finding_outcomes(database: Database, by: Literal["source", "rule"]) -> list[FindingOutcomes]:
    """The outcomes for each source or rule, most findings first."""
    name = findings.c[by]
    counts = (sa.func.count().filter(findings.c.status == status) for status in ("fixed", "dismissed", "open"))
    query = sa.select(name, *counts).where(name.is_not(None)).group_by(name).order_by(sa.func.count().desc(), name)
    with database.read() as connection:
        return [FindingOutcomes(*row) for row in connection.execute(query)]
