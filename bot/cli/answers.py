"""The command line's cache of model answers: one SQLite file of bounded size, which only its owner can read."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from agents.types.change import digest
from agents.types.history import CachedReview, parse_cache_entry
from bot.cli.options import CannotRun
from config import Settings

MAX_BYTES = 100 * 1024 * 1024
_TABLE = "CREATE TABLE IF NOT EXISTS answers (key TEXT PRIMARY KEY, used REAL NOT NULL, value TEXT NOT NULL)"
_SIZE = """
    SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_OLDEST_TENTH = """
    DELETE FROM answers
    WHERE key IN (SELECT key FROM answers ORDER BY used LIMIT (SELECT count(*) / 10 + 1 FROM answers))
"""


class LocalAnswers:
    """An `AnswerCache` that threads and processes can share. Past `MAX_BYTES`, the least recently used answers go.

    Once it is open, an error only costs a repeated model call.
    """

    def __init__(self, settings: Settings) -> None:
        self._path, self._server = settings.data_dir / "local-answers.sqlite", settings.openai_base_url
        try:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            with self._transaction() as database:
                database.execute(_TABLE)
        except (OSError, sqlite3.Error) as error:
            raise CannotRun(f"The cache {self._path} cannot be used: {error}. Delete it, or pass --no-cache.") from None

    def get(self, key: str) -> str | None:
        with suppress(sqlite3.Error), self._transaction() as database:
            database.execute("UPDATE answers SET used = ? WHERE key = ?", (time.time(), self._key(key)))
            for (value,) in database.execute("SELECT value FROM answers WHERE key = ?", (self._key(key),)).fetchall():
                return str(value)
        return None

    def put(self, key: str, value: str) -> None:
        with suppress(sqlite3.Error), self._transaction() as database:
            database.execute("REPLACE INTO answers VALUES (?, ?, ?)", (self._key(key), time.time(), value))
            while database.execute(_SIZE).fetchone()[0] > MAX_BYTES and database.execute(_DROP_OLDEST_TENTH).rowcount:
                pass

    def _key(self, key: str) -> str:
        """Two servers can have different models of one name."""
        return digest(self._server, key)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as database, database:
            yield database


@dataclass(frozen=True)
class LocalFileReviews:
    """Caches each file's review. A cached answer covers a whole batch, and misses when any file in that changes."""

    answers: LocalAnswers
    scope: str
    """Names the code around the changes. The same edit in another repository has to be read again."""

    def recall(self, keys: Collection[str]) -> dict[str, CachedReview]:
        found = {}
        for key in keys:
            with suppress(ValueError):  # missing, or written by another version
                found[key] = parse_cache_entry(self.answers.get(digest(self.scope, key)) or "")
        return found

    def remember(self, new: Mapping[str, CachedReview]) -> None:
        for key, review in new.items():
            self.answers.put(digest(self.scope, key), review.model_dump_json())
