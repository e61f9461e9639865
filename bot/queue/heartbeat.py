"""Detects dead workers. DBOS does not, and a dead worker's jobs would block their pull requests."""

import uuid
from collections.abc import Collection
from pathlib import Path
from time import monotonic

import sqlalchemy as sa
from filelock import FileLock, Timeout

from bot.store.database import Database, insert
from bot.store.tables import workers


def heartbeat_ages(database: Database) -> dict[str, float]:
    """Seconds since each worker's last beat."""
    with database.read() as connection:
        return {
            name: float(age)
            for name, age in connection.execute(sa.select(workers.c.id, database.now() - workers.c.seen))
        }


def live_workers(database: Database, expiry: float) -> int:
    return sum(age <= expiry for age in heartbeat_ages(database).values())


class Heartbeat:
    """Shows that this worker is alive: to other machines by a timestamp, and to this one, with no delay, by a lock."""

    def __init__(self, database: Database, folder: Path, expiry: float) -> None:
        self.id = uuid.uuid4().hex
        self.period = expiry / 12
        self._database = database
        self._folder = folder
        self._expiry = expiry
        self._lock = FileLock(folder / self.id, thread_local=False)
        self._last_beat = self._steady_since = float("-inf")

    def start(self) -> None:
        self._lock.acquire()
        self.beat()

    def beat(self) -> None:
        seen = {"seen": self._database.now()}
        row = insert(self._database.engine, workers).values(id=self.id, **seen)
        self._database.execute(row.on_conflict_do_update(index_elements=workers.primary_key, set_=seen))
        now = monotonic()
        if now - self._last_beat > self._expiry / 2:
            self._steady_since = now
        self._last_beat = now

    def dead_workers(self, busy: Collection[str], ages: dict[str, float]) -> set[str]:
        """Read `ages` after `busy`, or a worker that started in between would look dead."""
        others = {*busy, *ages} - {self.id}
        return {name for name in others if name not in ages or self._expired(ages[name]) or self._unlocked(name)}

    def remove_workers(self, names: Collection[str]) -> None:
        self._database.execute(workers.delete().where(workers.c.id.in_(names)))
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    def stop(self) -> None:
        """Removes this worker, so that others take over its unfinished jobs at once."""
        self.remove_workers([self.id])
        self._lock.release()

    def _expired(self, age: float) -> bool:
        """Whether a heartbeat is too old. After a gap in our own, which suggests an outage, others get extra time."""
        now, grace = monotonic(), self._expiry / 2
        return age > self._expiry and now - self._last_beat < grace < now - self._steady_since

    def _unlocked(self, name: str) -> bool:
        """Whether the worker's lock is free. With SQLite, a worker with no lock file came from a restored back-up."""
        path = self._folder / name
        if not path.exists():
            return self._database.is_sqlite
        try:
            with FileLock(path, blocking=False):
                return True
        except Timeout:
            return False
