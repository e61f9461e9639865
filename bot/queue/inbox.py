"""The inbox, where a job waits until it is due and its repository has a turn, and the form in which it is stored.

On SQLite the inbox is a separate file. A busy worker can hold the main file's write lock while it waits for the GIL,
and the receiver must answer GitHub within ten seconds.
"""

import os
import select
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple
from urllib.parse import quote

import sqlalchemy as sa
from pydantic import BaseModel

from bot.store.database import Database, inbox_url, insert, upsert
from bot.store.tables import inbox, inbox_metadata, inbox_probe
from bot.tasks import URGENT_KEY, Job
from bot.types import Repository

_URGENT_SUFFIX = f"/{URGENT_KEY}/"
_urgent_first = inbox.c.lane.endswith(_URGENT_SUFFIX).desc(), inbox.c.position
_rank = sa.func.row_number().over(partition_by=inbox.c.repository, order_by=_urgent_first).label("rank")
_ranked = sa.select(inbox.c.position, _rank).where(inbox.c.due <= sa.bindparam("now")).subquery()
_NEXT_DUE = (
    sa.select(inbox.c.position, inbox.c.id, inbox.c.lane, inbox.c.ticket)
    .join(_ranked, _ranked.c.position == inbox.c.position)
    .order_by(_ranked.c.rank, inbox.c.position)
    .limit(200)
)


class QueuedJob(BaseModel, frozen=True):
    """A job, with what the queue knows about it."""

    job: Job
    due: float
    reruns: int = 0
    """How often the queue has scheduled this job again, for any reason."""
    crashes: int = 0
    error: str | None = None
    """Why it was last scheduled again."""

    @property
    def id(self) -> str:
        """A delivery that is sent twice gives the same id, so its job runs once."""
        job = self.job
        return _path(job.repository, job.ordering_key, job.kind, job.delivery, job.attempt, self.reruns)


def partition_of(repository: Repository, ordering_key: str) -> str:
    """The DBOS partition for one ordering key of one repository. The ids of its jobs start with this."""
    return _path(repository, ordering_key)


def installation_prefix(installation: int) -> str:
    """The ids of the installation's jobs start with this."""
    return f"{installation}/"


def is_urgent(partition: str) -> bool:
    return partition.endswith(_URGENT_SUFFIX)


def repository_of(partition: str) -> str:
    return partition.split("/")[1]


def _path(repository: Repository, *parts: str | int) -> str:
    return "".join(f"{quote(str(part), safe='')}/" for part in (repository.installation, repository.id, *parts))


class InboxRow(NamedTuple):
    position: int
    id: str
    partition: str
    queued_job: str
    """Kept as JSON, so that an unreadable one fails as a job and does not block the others."""


class WakeupPipe:
    """Wakes a worker that shares this pipe through a fork. Other workers poll the inbox a few times a second."""

    def __init__(self) -> None:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        os.set_blocking(writer, False)
        self._reader, self._writer = os.fdopen(reader, "rb", buffering=0), os.fdopen(writer, "wb", buffering=0)

    def notify(self) -> None:
        self._writer.write(b".")  # writes nothing to a full pipe, which will wake the reader anyway

    def wait(self, seconds: float | None) -> bool:
        """Waits for `notify`, and returns whether it came in time."""
        poll = select.poll()
        poll.register(self._reader, select.POLLIN)
        return bool(poll.poll(seconds and seconds * 1000) and self._reader.read(65_536))


class Inbox:
    def __init__(self, main: Database, wakeup: WakeupPipe) -> None:
        self._database = Database(inbox_url(main.engine.url)) if main.is_sqlite else main
        self.wakeup = wakeup

    def create(self) -> None:
        with self._database.changing_schema() as connection:
            inbox_metadata.create_all(connection)

    def put(self, jobs: Iterable[Job], delay: float = 0) -> None:
        """Stores all the jobs or none. They are on disk when this returns."""
        self.put_queued([QueuedJob(job=job, due=time.time() + delay) for job in jobs])

    def put_queued(self, queued_jobs: Collection[QueuedJob]) -> None:
        if queued_jobs:
            rows = insert(self._database.engine, inbox).values([_row(queued_job) for queued_job in queued_jobs])
            self._database.execute(rows.on_conflict_do_nothing())
            self.wakeup.notify()

    def probe(self) -> None:
        """Raises if a job could not be stored now. Only a write shows a full disk or a read-only replica."""
        with self._database.write() as connection:
            upsert(connection, inbox_probe, {"id": 1, "at": time.time()})

    def next_due(self) -> list[InboxRow]:
        """The first few due rows of every repository: its urgent ones, then the rest in order."""
        with self._database.read() as connection:
            return [InboxRow(*row) for row in connection.execute(_NEXT_DUE, {"now": time.time()})]

    def queued_jobs(self, prefix: str = "", limit: int | None = None) -> list[QueuedJob]:
        query = sa.select(inbox.c.ticket).where(inbox.c.id.startswith(prefix, autoescape=True))
        with self._database.read() as connection:
            found = connection.scalars(query.order_by(inbox.c.position).limit(limit))
            return [QueuedJob.model_validate_json(queued_job) for queued_job in found]

    def stats(self) -> tuple[int, int, float]:
        """How many jobs are due, how many are not yet, and for how many seconds the oldest has been due."""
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
        "lane": partition_of(repository, queued_job.job.ordering_key),
        "due": queued_job.due,
        "ticket": queued_job.model_dump_json(),
    }
