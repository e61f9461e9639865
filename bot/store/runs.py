"""The record of each use of the model: what came of it, what it cost, and its trace."""

import json
import zlib
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from agents.secrets import mask
from agents.types.review import Outcome
from agents.workflow.trace import Span
from bot.store.database import DAY, Database, upsert
from bot.store.tables import runs, traces
from bot.tasks import Job

KEPT_DAYS = 90
"""A run outlives its trace, which holds source code."""


class RunRecord(BaseModel, frozen=True):
    id: int | None = None
    """Given when it is stored."""
    job: Job
    title: str
    verdict: Outcome | None
    """None when it was no review, or ended before it had one."""
    reason: str
    error: str | None = None
    """What broke it off."""
    complete: bool
    """It left nothing unread."""
    stopped_at_budgets: tuple[int | None, ...] | None = None
    """The limits in force, if any of them turned a call away."""
    started: float
    seconds: float
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, run: RunRecord, spans: Iterable[Span] | None, trace_days: int) -> int:
        """Masks all that it stores, whether or not that was done before. With no `trace_days`, no trace is kept.

        A run that is still under way has no `spans`. It is added again when it ends, under the id that it was given.
        """
        repository, masked = run.job.repository, cache(_storable)
        row = _map_strings(run.model_dump(mode="json", exclude={"id"}), masked) | {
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
            if packed:
                connection.execute(traces.insert(), trace | {"run": run_id, "spans": packed})
        return run_id

    def recent(self, limit: int = 50, before: int | None = None) -> list[RunRecord]:
        """Newest first; `before` is the id that the previous page ended with."""
        return self._select(sa.true() if before is None else runs.c.id < before, limit)

    def held(self, limit: int | None = None) -> list[RunRecord]:
        """Each pull request's last review, where that left something unread: running its job again may mend it."""
        last = sa.select(sa.func.max(runs.c.id)).where(runs.c.verdict.is_not(None))
        last = last.group_by(runs.c.repository, runs.c.number)
        return self._select(runs.c.id.in_(last) & ~runs.c.complete, limit)

    def get(self, run_id: int) -> RunRecord | None:
        return next(iter(self._select(runs.c.id == run_id, 1)), None)

    def trace(self, run_id: int) -> list[Span] | None:
        """None once it has expired."""
        query = sa.select(traces.c.spans).where(traces.c.run == run_id, traces.c.expires > self._database.now())
        with self._database.read() as connection:
            packed = connection.scalar(query)
        return None if packed is None else [Span(**span) for span in json.loads(zlib.decompress(packed))]

    def forget_traces(self, before: float) -> None:
        """Of the runs that began before then, whatever time each was given when it was stored."""
        self._database.execute(
            traces.delete().where(traces.c.run.in_(sa.select(runs.c.id).where(runs.c.started < before)))
        )

    def _select(self, condition: sa.ColumnElement[bool], limit: int | None) -> list[RunRecord]:
        query = runs.select().where(condition).order_by(runs.c.id.desc()).limit(limit)
        with self._database.read() as connection:
            return [RunRecord(**row) for row in connection.execute(query).mappings()]


def _pack(spans: Iterable[Span], masked: Callable[[str], str]) -> bytes:
    return zlib.compress(json.dumps([_map_strings(vars(span), masked) for span in spans]).encode(), 1)


def _storable(value: str) -> str:
    return mask(value).replace("\0", "\N{REPLACEMENT CHARACTER}")  # PostgreSQL's text holds no NUL


def _map_strings(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case dict():
            return {key: _map_strings(item, change) for key, item in list(value.items())}
        case list() | tuple():
            return [_map_strings(item, change) for item in value]
    return value
