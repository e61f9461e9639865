"""All jobs, waiting or not, as any process sees them: the inbox and DBOS's queue together."""

import time
import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from bot.queue.fairness import admit
from bot.queue.inbox import Inbox, InboxRow
from bot.queue.queued_job import QueuedJob, installation_key, lane_key
from bot.store.database import Database
from bot.tasks import Job, Keep
from bot.types import Repository

# Jobs outlive an upgrade by these names. DBOS's own version is a hash of the code, and would strand them.
APPLICATION, VERSION, QUEUE, WORKFLOW = "diffjury", "1", "jobs", "job"

HIGHEST_PRIORITY = 2**31 - 1
URGENT_THREADS = 1
"""Of each worker, beyond the slots that ordinary jobs can fill."""
ACTIVE = ["ENQUEUED", "PENDING"]
FAILED = ["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]

State = Literal["running", "waiting", "delayed", "failed"]


@dataclass(frozen=True)
class JobStatus:
    id: str
    job: Job
    state: State
    due: float
    crashes: int
    error: str | None = None


@dataclass(frozen=True)
class QueueStats:
    counts: dict[State, int]
    longest_wait: float


class Queue:
    def __init__(self, database: Database, inbox: Inbox) -> None:
        self._database = database
        self._inbox = inbox
        # Read before every model call and every write. DBOS's own listing costs several times the CPU.
        columns = ("workflow_uuid", "status", "executor_id", "recovery_attempts")
        job = sa.table("workflow_status", *map(sa.column, columns), schema=None if database.is_sqlite else "dbos").c
        wanted = job.workflow_uuid == sa.bindparam("id")
        self._status = sa.select(job.status, job.executor_id, job.recovery_attempts).where(wanted)
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def create(self, concurrency: int) -> None:
        DBOS.migrate(self._database.engine.url.render_as_string(hide_password=False))
        self._client.register_queue(QUEUE, partition_concurrency=1, worker_concurrency=concurrency + URGENT_THREADS)

    def advance(self, slots: int) -> bool:
        """Moves jobs whose turn it is from the inbox to the queue, and says whether any were due at all."""
        if waiting := self._inbox.heads():
            busy = [str(found.queue_partition_key) for found in self._find(status=ACTIVE)]
            if admitted := admit(waiting, busy, slots):
                self._enqueue(admitted)
        return bool(waiting)

    def _enqueue(self, admitted: list[InboxRow]) -> None:
        """A crash midway, or two workers at it together, repeats no job."""
        with self._database.write() as connection:
            for entry in sorted(admitted):  # one order for all workers: no deadlock
                options: EnqueueOptions = {
                    "queue_name": QUEUE,
                    "workflow_name": WORKFLOW,
                    "app_version": VERSION,
                    "workflow_id": entry.id,
                    "queue_partition_key": entry.lane,
                    "priority": entry.position % HIGHEST_PRIORITY + 1,  # the lowest of a lane runs first
                }
                self._client.enqueue_in_transaction(connection, options, entry.queued_job)
        self._inbox.remove([entry.id for entry in admitted])

    def claim(self, job_id: str) -> tuple[str, int] | None:
        """Which worker is running the job, and how often it has been started; None if nobody should be."""
        found = [row for row in self._database.rows(self._status, {"id": job_id}) if row.status == "PENDING"]
        return (str(found[0].executor_id), found[0].recovery_attempts or 0) if found else None

    def knows(self, job_id: str) -> bool:
        """Of a job that has started: false only if its installation was forgotten meanwhile."""
        return bool(self._database.rows(self._status, {"id": job_id}))

    def claimants(self) -> set[str]:
        return {str(found.executor_id) for found in self._find(status="PENDING")}

    def cancel(self, repository: Repository, lane: str, unless: Keep) -> None:
        """The inbox comes first, so that a job on its way to the queue is met there."""
        prefix = lane_key(repository, lane)
        self._inbox.remove(
            [queued_job.id for queued_job in self._inbox.queued_jobs(prefix) if not unless(queued_job.job)]
        )
        active = self._find(workflow_id_prefix=prefix, status=ACTIVE, load_input=True)
        if doomed := [found.workflow_id for found in active if not unless(_ticket(found).job)]:
            self._client.cancel_workflows(doomed)
            self._inbox.wakeup.notify()

    def forget(self, installation: int, unless: Keep) -> None:
        """Deletes an installation's jobs and their history. One that is running stops at its next checkpoint."""
        prefix = installation_key(installation)
        self._inbox.remove(
            [queued_job.id for queued_job in self._inbox.queued_jobs(prefix) if not unless(queued_job.job)]
        )
        every = self._find(workflow_id_prefix=prefix, load_input=True)
        self._delete([found for found in every if not unless(_ticket(found).job)])

    def prune(self, before: float) -> None:
        self._delete(self._find(completed_before=datetime.fromtimestamp(before, UTC).isoformat()))

    def unfinished(self, limit: int = 200) -> list[JobStatus]:
        waiting, now = self._inbox.queued_jobs(limit=limit), time.time()
        listed = {
            found.workflow_id: _listed(_ticket(found), "running" if found.status == "PENDING" else "waiting")
            for found in self._find(status=ACTIVE, load_input=True)
        }
        for queued_job in waiting:
            listed.setdefault(queued_job.id, _listed(queued_job, "waiting" if queued_job.due <= now else "delayed"))
        return list(listed.values())[:limit]

    def failed(self, limit: int | None = None) -> list[JobStatus]:
        """Newest first."""
        failed = self._find(status=FAILED, load_input=True, load_output=True, sort_desc=True, limit=limit)
        return [_listed(_ticket(found), "failed", str(found.error or "It kept killing its worker")) for found in failed]

    def retry(self, job: Job, instead: Job | None = None) -> None:
        """Runs a failed or held job afresh, or another `instead`, and takes it off `failed`."""
        self._inbox.put([(instead or job).model_copy(update={"delivery": f"retry-{uuid.uuid4()}", "attempt": 0})])
        failed = self._find(workflow_id_prefix=lane_key(job.repository, job.lane), status=FAILED, load_input=True)
        self._delete([found for found in failed if _ticket(found).job == job])

    def stats(self) -> QueueStats:
        due, delayed, longest_wait = self._inbox.stats()
        found = Counter(str(found.status) for found in self._find(status=ACTIVE + FAILED))
        counts: dict[State, int] = {
            "running": found["PENDING"],
            "waiting": found["ENQUEUED"] + due,
            "delayed": delayed,
            "failed": sum(found[status] for status in FAILED),
        }
        return QueueStats(counts, longest_wait)

    def _find(self, load_input: bool = False, load_output: bool = False, **filters: Any) -> list[WorkflowStatus]:
        return self._client.list_workflows(load_input=load_input, load_output=load_output, **filters)

    def _delete(self, found: list[WorkflowStatus]) -> None:
        for start in range(0, len(found), 500):
            self._client.delete_workflows([each.workflow_id for each in found[start : start + 500]])


def _ticket(found: WorkflowStatus) -> QueuedJob:
    assert found.input is not None
    return QueuedJob.model_validate_json(found.input["args"][0])


def _listed(queued_job: QueuedJob, state: State, error: str | None = None) -> JobStatus:
    return JobStatus(
        queued_job.id, queued_job.job, state, queued_job.due, queued_job.crashes, error or queued_job.error
    )
