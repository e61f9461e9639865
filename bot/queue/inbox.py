"""Where a job waits until it is due and it is its repository's turn.

On SQLite it is a file of its own. A busy worker holds the main file's write lock while it waits for Python's,
and GitHub's ten seconds must not be spent behind that.
"""

import os
import select
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

import sqlalchemy as sa

from bot.queue.queued_job import QueuedJob, lane_key
from bot.store.database import Database, inbox_url, insert, upsert
from bot.store.tables import inbox, inbox_metadata, inbox_probe
from bot.tasks import URGENT_LANE, Job

_urgent_first = inbox.c.lane.endswith(f"/{URGENT_LANE}/").desc(), inbox.c.position
_rank = sa.func.row_number().over(partition_by=inbox.c.repository, order_by=_urgent_first).label("rank")
_ranked = sa.select(inbox.c.position, _rank).where(inbox.c.due <= sa.bindparam("now")).subquery()
_HEADS = (
    sa.select(inbox.c.position, inbox.c.id, inbox.c.lane, inbox.c.ticket)
    .join(_ranked, _ranked.c.position == inbox.c.position)
    .order_by(_ranked.c.rank, inbox.c.position)
    .limit(200)
)


class InboxRow(NamedTuple):
    position: int
    id: str
    lane: str
    queued_job: str
    """Left as JSON, so that one which cannot be read fails as a job and blocks no other."""


class WakeupPipe:
    """Wakes a worker in this process or in a fork of it. Workers elsewhere look a few times a second."""

    def __init__(self) -> None:
        hear, notify = os.pipe()
        os.set_blocking(hear, False)
        os.set_blocking(notify, False)
        self._hear, self._ring = os.fdopen(hear, "rb", buffering=0), os.fdopen(notify, "wb", buffering=0)

    def notify(self) -> None:
        self._ring.write(b".")  # to a full pipe this writes nothing, and it is ringing already

    def wait(self, seconds: float | None) -> bool:
        poll = select.poll()
        poll.register(self._hear, select.POLLIN)
        return bool(poll.poll(seconds and seconds * 1000) and self._hear.read(65_536))


class Inbox:
    def __init__(self, main: Database, wakeup: WakeupPipe) -> None:
        self._database = Database(inbox_url(main.engine.url)) if main.is_sqlite else main
        self.wakeup = wakeup

    def create(self) -> None:
        with self._database.changing_schema() as connection:
            inbox_metadata.create_all(connection)

    def put(self, jobs: Iterable[Job], delay: float = 0) -> None:
        """All of them or none. They are on disk when this returns."""
        self.put_queued([QueuedJob(job=job, due=time.time() + delay) for job in jobs])

    def put_queued(self, queued_jobs: Collection[QueuedJob]) -> None:
        if queued_jobs:
            rows = insert(self._database.engine, inbox).values([_row(queued_job) for queued_job in queued_jobs])
            self._database.execute(rows.on_conflict_do_nothing())
            self.wakeup.notify()

    def probe(self) -> None:
        """Raises if nothing could be stored. Only a write shows a full disk or a read-only replica."""
        with self._database.write() as connection:
            upsert(connection, inbox_probe, {"id": 1, "at": time.time()})

    def heads(self) -> list[InboxRow]:
        """The first few due entries of every repository: its urgent ones, then the rest in order."""
        with self._database.read() as connection:
            return [InboxRow(*row) for row in connection.execute(_HEADS, {"now": time.time()})]

    def queued_jobs(self, prefix: str = "", limit: int | None = None) -> list[QueuedJob]:
        query = sa.select(inbox.c.ticket).where(inbox.c.id.startswith(prefix, autoescape=True))
        with self._database.read() as connection:
            found = connection.scalars(query.order_by(inbox.c.position).limit(limit))
            return [QueuedJob.model_validate_json(queued_job) for queued_job in found]

    def stats(self) -> tuple[int, int, float]:
        """How many are due, how many are not yet, and for how many seconds the oldest has been due."""
        now = time.time()
        query = sa.select(sa.func.count().filter(inbox.c.due <= now), sa.func.count(), sa.func.min(inbox.c.due))
        with self._database.read() as connection:
            due, total, oldest = connection.execute(query).one()
        return due, total - due, now - oldest if due else 0

    def remove(self, ids: Collection[str]) -> None:
        if ids:
            self._database.execute(inbox.delete().where(inbox.c.id.in_(ids)))

    def scrub(self) -> None:
        self._database.scrub()

    def close(self) -> None:
        self._database.close()


def _row(queued_job: QueuedJob) -> dict[str, object]:
    repository = queued_job.job.repository
    return {
        "id": queued_job.id,
        "repository": repository.id,
        "lane": lane_key(repository, queued_job.job.lane),
        "due": queued_job.due,
        "ticket": queued_job.model_dump_json(),
    }
