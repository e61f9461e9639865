"""Which workers are alive. DBOS leaves a dead worker's jobs where they are, blocking their pull requests."""

import uuid
from collections.abc import Collection
from pathlib import Path
from time import monotonic

import sqlalchemy as sa
from filelock import FileLock, Timeout

from bot.store.database import Database, insert
from bot.store.tables import workers


def silences(database: Database) -> dict[str, float]:
    """Seconds since each worker's last beat."""
    with database.read() as connection:
        return {
            name: float(age)
            for name, age in connection.execute(sa.select(workers.c.id, database.now() - workers.c.seen))
        }


def live_workers(database: Database, expiry: float) -> int:
    return sum(silence <= expiry for silence in silences(database).values())


class Heartbeat:
    """A row that other machines see grow old, and a file lock that this machine sees freed the moment we die."""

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

    def dead(self, claimants: Collection[str], silent: dict[str, float]) -> set[str]:
        """`silent` must be read after `claimants`, or a worker that started in between would look dead."""
        others = {*claimants, *silent} - {self.id}
        return {name for name in others if name not in silent or self._expired(silent[name]) or self._unlocked(name)}

    def remove_workers(self, names: Collection[str]) -> None:
        self._database.execute(workers.delete().where(workers.c.id.in_(names)))
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    def stop(self) -> None:
        """Whatever this worker leaves unfinished is taken over at once."""
        self.remove_workers([self.id])
        self._lock.release()

    def _expired(self, silence: float) -> bool:
        """After a gap in our own beats the database may have been away, so the others get time to report."""
        now, grace = monotonic(), self._expiry / 2
        return silence > self._expiry and now - self._last_beat < grace < now - self._steady_since

    def _unlocked(self, name: str) -> bool:
        """SQLite is for one machine, so there a worker with no file at all is one from a restored back-up."""
        path = self._folder / name
        if not path.exists():
            return self._database.is_sqlite
        try:
            with FileLock(path, blocking=False):
                return True
        except Timeout:
            return False
