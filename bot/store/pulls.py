"""Queries on one repository's pull requests, cached reviews and rate limits. None reads another's rows."""

import json
import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from agents.findings.cache import merge_cache_entries
from agents.types.history import CachedReview, Dismissal, parse_cache_entry
from agents.types.review import Conclusion
from bot.store.database import DAY, Database, upsert
from bot.store.pull_state import PullState, Stage
from bot.store.summaries import summarise
from bot.store.tables import allowances, findings, pulls, readings, runs
from bot.types import Repository

CACHE_SECONDS = 30 * DAY
CLOSED_SECONDS = 90 * DAY
MAX_KEYS_PER_QUERY = 5_000


@dataclass(frozen=True)
class PullStore:
    database: Database
    repository: Repository

    def load(self, number: int) -> PullState:
        rows = self._select(pulls, ["record"], pulls.c.number == number)
        return PullState.model_validate_json(rows[0].record) if rows else PullState()

    def save(self, number: int, state: PullState) -> None:
        shared = self._common_columns(None if state.open else CLOSED_SECONDS) | {"number": number}
        has_check = state.open and (state.conclusion or state.head in state.unfinished)
        row = {"head": state.head if has_check else None, "conclusion": state.conclusion}
        row["record"] = state.model_dump_json()
        with self.database.write() as connection:
            upsert(connection, pulls, shared | row)
            connection.execute(findings.delete().where(self._in_repository(findings), findings.c.number == number))
            upsert(connection, findings, *(shared | finding for finding in _finding_rows(state)))
            summarise(connection, shared, state, time.time())
            if state.stage is Stage.SETTLED and state.current and state.current.run:
                connection.execute(runs.update().filter_by(id=state.current.run).values(published=True))

    def conclusions_at(self, commit: str) -> dict[int, Conclusion | None]:
        """Returns the conclusions of the open pull requests with this head, by number. None means under review."""
        rows = self._select(pulls, ["number", "conclusion"], pulls.c.head == commit)
        return {row.number: row.conclusion for row in rows}

    def pulls_depending_on(self, branch: str) -> list[int]:
        """Returns the open pull requests with a check, complete or not, that a rewrite of this branch affects."""
        mentions = pulls.c.record.contains(json.dumps(branch, ensure_ascii=False), autoescape=True)
        rows = self._select(pulls, ["number", "record"], pulls.c.head.is_not(None), mentions)
        return [row.number for row in rows if PullState.model_validate_json(row.record).depends_on(branch)]

    def dismissals_in(self, files: Collection[str]) -> list[Dismissal]:
        """Returns the dismissals from any pull request that has one of these file fingerprints."""
        rows = self._select_among(findings, ["dismissal"], findings.c.file, files, findings.c.status == "dismissed")
        return [Dismissal.model_validate_json(row.dismissal) for row in rows]

    def pulls_with_open_findings(self, file: str) -> set[int]:
        rows = self._select(findings, ["number"], findings.c.file == file, findings.c.status == "open")
        return {row.number for row in rows}

    def recall(self, keys: Collection[str]) -> dict[str, CachedReview]:
        """Returns cached reviews by key, or none if the database is down: files are then read again."""
        rows = self._select_among(readings, ["key", "reading"], readings.c.key, keys)
        try:
            return {row.key: parse_cache_entry(row.reading) for row in rows}
        except sa.exc.SQLAlchemyError:
            return {}

    def remember(self, new: Mapping[str, CachedReview]) -> None:
        """Caches reviews. One that replaces another under the same key keeps the other's findings."""
        shared = self._common_columns(CACHE_SECONDS)
        new = {**new, **{key: merge_cache_entries(new[key], earlier) for key, earlier in self.recall(new).items()}}
        if rows := [shared | {"key": key, "reading": reading.model_dump_json()} for key, reading in new.items()]:
            with self.database.write() as connection:
                upsert(connection, readings, *rows)

    def allow(self, name: str, use: str, *, limit: int, seconds: float) -> bool:
        """Counts a use against a rate limit, or returns False if it is reached. A repeated `use` counts once."""
        recent = allowances.c.name == name, allowances.c.expires > time.time()
        uses = {row.use for row in self._select(allowances, ["use"], *recent)}
        if use not in uses and len(uses) >= limit:
            return False
        with self.database.write() as connection:
            upsert(connection, allowances, self._common_columns(seconds) | {"name": name, "use": use})
        return True

    def _common_columns(self, seconds: float | None) -> dict[str, Any]:
        expires = None if seconds is None else time.time() + seconds
        return {"repository": self.repository.id, "installation": self.repository.installation, "expires": expires}

    def _in_repository(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return table.c.repository == self.repository.id

    def _select(self, table: sa.Table, columns: list[str], *where: sa.ColumnElement[bool]) -> list[Any]:
        query = sa.select(*(table.c[name] for name in columns)).where(self._in_repository(table), *where)
        return list(self.database.rows(query))

    def _select_among(
        self,
        table: sa.Table,
        columns: list[str],
        column: sa.ColumnElement[str],
        values: Collection[str],
        *where: sa.ColumnElement[bool],
    ) -> Iterator[Any]:
        listed = list(values)
        for start in range(0, len(listed), MAX_KEYS_PER_QUERY):
            yield from self._select(table, columns, column.in_(listed[start : start + MAX_KEYS_PER_QUERY]), *where)


def _finding_rows(state: PullState) -> Iterator[dict[str, Any]]:
    if state.last is None:
        return
    for key, (finding, status) in state.findings.items():
        dismissal = state.dismissals.get(key)
        yield {
            "id": key,
            "status": status,
            "source": finding.source,
            "rule": finding.rule,
            "file": state.last.review.files.get(finding.path),
            "dismissal": dismissal and dismissal.model_dump_json(),
        }
