"""Statistics over all repositories. Only the dashboard may show them."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from bot.store.database import DAY, Database
from bot.store.tables import findings, pulls, runs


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
    first = int(now // DAY) - count + 1
    # PostgreSQL's cast rounds and SQLite's truncates, and not every SQLite has floor().
    number = sa.cast(runs.c.started / DAY if database.is_sqlite else sa.func.floor(runs.c.started / DAY), sa.Integer)
    query = sa.select(
        number.label("day"),
        *(sa.func.count().filter(runs.c.verdict == verdict) for verdict in ("approve", "request_changes", "hold")),
        sa.func.coalesce(sa.func.sum(runs.c.seconds).filter(runs.c.verdict.is_not(None)), 0),
        sa.cast(sa.func.sum(runs.c.input_tokens), sa.BigInteger),
        sa.cast(sa.func.sum(runs.c.output_tokens), sa.BigInteger),
    )
    with database.read() as connection:
        rows = connection.execute(query.where(runs.c.started >= first * DAY).group_by("day"))
        busy = {day: figures for day, *figures in rows}
    return [Day(day * DAY, *busy.get(day, ())) for day in range(first, first + count)]


def finding_outcomes(database: Database, by: Literal["source", "rule"]) -> list[FindingOutcomes]:
    """The outcomes for each source or rule, most findings first."""
    name = findings.c[by]
    counts = (sa.func.count().filter(findings.c.status == status) for status in ("fixed", "dismissed", "open"))
    query = sa.select(name, *counts).where(name.is_not(None)).group_by(name).order_by(sa.func.count().desc(), name)
    with database.read() as connection:
        return [FindingOutcomes(*row) for row in connection.execute(query)]


def closed_pulls(database: Database, repositories: set[int]) -> set[tuple[int, int]]:
    """The closed pull requests, as (repository id, number). They are the rows that have an expiry time."""
    query = sa.select(pulls.c.repository, pulls.c.number).where(pulls.c.expires.is_not(None))
    with database.read() as connection:
        rows = connection.execute(query.where(pulls.c.repository.in_(repositories)))
        return {(row.repository, row.number) for row in rows}
