"""What was spent on the model, by calendar month in UTC. A run counts toward the month in which it began."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

import sqlalchemy as sa

from bot.store.database import DAY, Database, upsert
from bot.store.repositories import FULL_NAME, with_names
from bot.store.tables import costs

MONTHS_SHOWN = 13
KEPT_DAYS = 400
"""More than `MONTHS_SHOWN` can span, so that no month is shown with part of it deleted."""


@dataclass(frozen=True)
class Month:
    index: int
    """Months since the start of year 0."""

    @classmethod
    def of(cls, moment: float) -> Self:
        date = datetime.fromtimestamp(moment, UTC)
        return cls(date.year * 12 + date.month - 1)

    @property
    def start(self) -> datetime:
        return datetime(self.index // 12, self.index % 12 + 1, 1, tzinfo=UTC)

    @property
    def end(self) -> datetime:
        return Month(self.index + 1).start

    def __str__(self) -> str:
        return f"{self.start:%Y-%m}"


@dataclass(frozen=True)
class Spend:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """US dollars for the runs whose price is known, or None if there are none."""
    unpriced_tokens: int = 0
    """The tokens of the other runs."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class SpendRow:
    """The spend of a repository, or of one of its pull requests."""

    repository: str
    spend: Spend
    number: int | None = None
    title: str = ""


def total(column: sa.ColumnElement[int]) -> sa.ColumnElement[int]:
    """Sums whole numbers. PostgreSQL's own sum is a decimal."""
    return sa.cast(sa.func.coalesce(sa.func.sum(column), 0), sa.BigInteger)


_SUMS = (
    total(costs.c.model_calls).label("model_calls"),
    total(costs.c.input_tokens).label("input_tokens"),
    total(costs.c.output_tokens).label("output_tokens"),
    sa.func.sum(costs.c.cost).label("cost"),
    total(sa.case((costs.c.cost.is_(None), costs.c.input_tokens + costs.c.output_tokens))).label("unpriced_tokens"),
)


def record_cost(connection: sa.Connection, run_id: int, run: Mapping[str, Any]) -> None:
    """Records all that a run has paid for so far. `run` is its row in `runs`."""
    shared = {name: value for name, value in run.items() if name in costs.c}
    upsert(connection, costs, shared | {"run": run_id, "expires": run["started"] + KEPT_DAYS * DAY})


def retitle_costs(connection: sa.Connection, repository: int, number: int, title: str) -> None:
    """Gives a pull request's costs its present title, which they keep after its other rows have expired."""
    outdated = costs.update().filter_by(repository=repository, number=number).where(costs.c.title != title)
    connection.execute(outdated.values(title=title))


def recent_months(now: float) -> list[Month]:
    """Newest first."""
    return [Month(Month.of(now).index - back) for back in range(MONTHS_SHOWN)]


def spend_in(database: Database, month: Month) -> Spend:
    return _spend(database.rows(sa.select(*_SUMS).where(_during(month)))[0])


def spend_of_pull(database: Database, repository: int, number: int) -> Spend:
    return _spend(database.rows(sa.select(*_SUMS).filter_by(repository=repository, number=number))[0])


def spend_by_repository(database: Database, month: Month) -> list[SpendRow]:
    """Most tokens first."""
    sums = sa.select(costs.c.repository, *_SUMS).where(_during(month)).group_by(costs.c.repository).subquery()
    query = sa.select(FULL_NAME.label("name"), sums).select_from(with_names(sums))
    rows = [SpendRow(_repository_name(row), _spend(row)) for row in database.rows(query)]
    return sorted(rows, key=lambda row: (-row.spend.tokens, row.repository))


def spend_by_pull(database: Database, month: Month) -> list[SpendRow]:
    """By repository and number, each with the title that it had last."""
    pull = costs.c.repository, costs.c.number
    sums = sa.select(sa.func.max(costs.c.run).label("last"), *pull, *_SUMS).where(_during(month))
    grouped = sums.group_by(*pull).subquery()
    query = sa.select(FULL_NAME.label("name"), costs.c.title, grouped).select_from(
        with_names(grouped).join(costs, costs.c.run == grouped.c.last)
    )
    rows = database.rows(query.order_by(FULL_NAME, grouped.c.number))
    return [SpendRow(_repository_name(row), _spend(row), row.number, row.title) for row in rows]


def _repository_name(row: sa.Row[Any]) -> str:
    return str(row.name or row.repository)


def _spend(row: sa.Row[Any]) -> Spend:
    return Spend(row.model_calls, row.input_tokens, row.output_tokens, row.cost, row.unpriced_tokens)


def _during(month: Month) -> sa.ColumnElement[bool]:
    return (costs.c.started >= month.start.timestamp()) & (costs.c.started < month.end.timestamp())
