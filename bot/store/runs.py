"""The history of jobs that used the model: each one's result, cost and trace."""

import json
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from agents.secrets import PROSE, mask
from agents.types.review import Outcome
from agents.workflow.trace import Span
from bot.store.costs import record_cost
from bot.store.database import DAY, Database, upsert
from bot.store.tables import runs, traces
from bot.tasks import Job

KEPT_DAYS = 90
"""Longer than the default for a trace, which holds source code."""
SUPERSEDED_ERROR = "The pull request changed, or another job took its review over."
"""The `error` of a run that was stopped."""


class RunRecord(BaseModel, frozen=True):
    id: int | None = None
    """Assigned when the run is stored."""
    job: Job
    title: str
    head: str | None = None
    """The commit that was reviewed."""
    verdict: Outcome | None
    """None if the run was not a review, or has not reached its verdict."""
    published: bool = False
    """Whether GitHub got its verdict. False if a push arrived before it could be published."""
    reason: str
    error: str | None = None
    """The error that ended the run."""
    complete: bool
    """Whether every file was reviewed."""
    stopped_at_budgets: tuple[int | None, ...] | None = None
    """The token budgets at the time, if one of them refused a call."""
    started: float
    seconds: float
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """In US dollars, or None if it is unknown."""


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: RunRecord, spans: Iterable[Span] | None, trace_days: int) -> int:
        """Stores a run with its secrets masked, and returns its id. If `trace_days` is 0, no trace is kept.

        A run that has not ended has no `spans`. Add it again, with the same id, whenever it has paid for more.
        """
        repository, masked = run.job.repository, cache(storable)
        row = _map_strings(run.model_dump(mode="json", exclude={"id", "published"}), masked) | {
            "title": masked(mask(run.title, PROSE)),
            "installation": repository.installation,
            "repository": repository.id,
            "number": run.job.number,
            "expires": run.started + max(KEPT_DAYS, trace_days) * DAY,
        }
        trace = {"installation": repository.installation, "expires": run.started + trace_days * DAY}
        packed = _pack(spans, masked) if trace_days and spans is not None else None
        with self._database.write() as connection:
            if run.id is None:
                run_id: int = connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
            else:
                run_id = run.id
                upsert(connection, runs, row | {"id": run_id})
            if run.model_calls:
                record_cost(connection, run_id, row)
            if packed:
                connection.execute(traces.insert(), trace | {"run": run_id, "spans": packed})
        return run_id

    def of_pull(self, repository: int, number: int) -> list[RunRecord]:
        """A pull request's runs, newest first."""
        return self._select((runs.c.repository == repository) & (runs.c.number == number))

    def last_published(self, repository: int, number: int) -> RunRecord | None:
        return next((run for run in self.of_pull(repository, number) if run.published), None)

    def get(self, run_id: int) -> RunRecord | None:
        return next(iter(self._select(runs.c.id == run_id)), None)

    def trace(self, run_id: int) -> list[Span] | None:
        """The run's trace, or None if it has expired."""
        query = sa.select(traces.c.spans).where(traces.c.run == run_id, traces.c.expires > self._database.now())
        with self._database.read() as connection:
            packed = connection.scalar(query)
        return None if packed is None else [Span(**span) for span in json.loads(zlib.decompress(packed))]

    def forget_traces(self, before: float) -> None:
        """Deletes the traces of runs that began before this time, even if they were stored with a later expiry."""
        self._database.execute(
            traces.delete().where(traces.c.run.in_(sa.select(runs.c.id).where(runs.c.started < before)))
        )

    def _select(self, condition: sa.ColumnElement[bool]) -> list[RunRecord]:
        query = runs.select().where(condition).order_by(runs.c.id.desc())
        with self._database.read() as connection:
            return [RunRecord(**row) for row in connection.execute(query).mappings()]


def _pack(spans: Iterable[Span], masked: Callable[[str], str]) -> bytes:
    return zlib.compress(json.dumps([_map_strings(vars(span), masked) for span in spans]).encode(), 1)


def storable(value: str) -> str:
    """Masks secrets, and replaces NUL, which PostgreSQL's text cannot hold."""
    return mask(value).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case dict():
            return {key: _map_strings(item, change) for key, item in list(value.items())}
        case list() | tuple():
            return [_map_strings(item, change) for item in value]
    return value
