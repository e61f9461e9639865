"""The inbox and DBOS's queue together: moves, cancels, lists and deletes jobs, from any process."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from bot.queue.fairness import admit
from bot.queue.inbox import Inbox, InboxRow, QueuedJob, installation_prefix, partition_of
from bot.store.database import Database
from bot.tasks import Job, JobFilter
from bot.types import Repository

# Stored with each job, so they never change. DBOS's default version is a hash of the code, so an upgrade would
# not run the jobs that were waiting.
APPLICATION, VERSION, QUEUE, WORKFLOW = "diffjury", "1", "jobs", "job"

MAX_PRIORITY = 2**31 - 1
URGENT_THREADS = 1
"""Extra threads in each worker, which ordinary jobs cannot take."""
ACTIVE = ["ENQUEUED", "PENDING"]
FAILED = ["ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
KILLED_WORKER = "It kept killing its worker"

State = Literal["running", "waiting", "delayed", "failed"]


@dataclass(frozen=True)
class JobStatus:
    """A job as the dashboard lists it."""

    id: str
    job: Job
    state: State
    due: float
    crashes: int
    error: str | None = None


@dataclass(frozen=True)
class QueueStats:
    counts: dict[State, int]
    """Of the jobs that have not ended."""
    longest_wait: float


class Queue:
    def __init__(self, database: Database, inbox: Inbox) -> None:
        self._database = database
        self.inbox = inbox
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
        if waiting := self.inbox.next_due():
            busy = [str(found.queue_partition_key) for found in self._find(status=ACTIVE)]
            if admitted := admit(waiting, busy, slots):
                self._enqueue(admitted)
        return bool(waiting)

    def _enqueue(self, admitted: list[InboxRow]) -> None:
        """DBOS ignores an id that it has, so a crash here, or two workers doing this at once, repeats no job."""
        with self._database.write() as connection:
            for row in sorted(admitted):  # all workers lock in the same order, to avoid deadlock
                options: EnqueueOptions = {
                    "queue_name": QUEUE,
                    "workflow_name": WORKFLOW,
                    "app_version": VERSION,
                    "workflow_id": row.id,
                    "queue_partition_key": row.partition,
                    "priority": row.position % MAX_PRIORITY + 1,  # in a partition, the lowest runs first
                }
                self._client.enqueue_in_transaction(connection, options, row.queued_job)
        self.inbox.remove([row.id for row in admitted])

    def current_claim(self, job_id: str) -> tuple[str, int] | None:
        """The worker that runs the job, and how often the job has started. None if no worker should be running it."""
        found = self._find(workflow_ids=[job_id], status="PENDING")
        return (str(found[0].executor_id), found[0].recovery_attempts or 0) if found else None

    def exists(self, job_id: str) -> bool:
        """Whether DBOS has the job. For one that has started, false means that its installation was removed."""
        return bool(self._find(workflow_ids=[job_id]))

    def busy_workers(self) -> set[str]:
        return {str(found.executor_id) for found in self._find(status="PENDING")}

    def cancel(self, repository: Repository, ordering_key: str, unless: JobFilter) -> None:
        """Cancels the jobs with this ordering key. The inbox goes first, so a job that is moving is found in DBOS."""
        prefix = partition_of(repository, ordering_key)
        self.inbox.remove([queued.id for queued in self.inbox.queued_jobs(prefix) if not unless(queued.job)])
        active = self._find(workflow_id_prefix=prefix, status=ACTIVE, load_input=True)
        if ids := [found.workflow_id for found in active if not unless(_queued_job(found).job)]:
            self._client.cancel_workflows(ids)
            self.inbox.wakeup.notify()

    def forget(self, installation: int, unless: JobFilter) -> None:
        """Deletes an installation's jobs and their history. One that is running stops at its next checkpoint."""
        prefix = installation_prefix(installation)
        self.inbox.remove([queued.id for queued in self.inbox.queued_jobs(prefix) if not unless(queued.job)])
        every = self._find(workflow_id_prefix=prefix, load_input=True)
        self._delete([found for found in every if not unless(_queued_job(found).job)])

    def prune(self, before: float) -> None:
        """Deletes the jobs that ended before this time."""
        self._delete(self._find(completed_before=datetime.fromtimestamp(before, UTC).isoformat()))

    def unfinished(self, limit: int = 200) -> list[JobStatus]:
        waiting, now = self.inbox.queued_jobs(limit=limit), time.time()
        statuses = {
            found.workflow_id: _status(_queued_job(found), "running" if found.status == "PENDING" else "waiting")
            for found in self._find(status=ACTIVE, load_input=True)
        }
        for queued_job in waiting:
            statuses.setdefault(queued_job.id, _status(queued_job, "waiting" if queued_job.due <= now else "delayed"))
        return list(statuses.values())[:limit]

    def failed(self, limit: int | None = None) -> list[JobStatus]:
        """The jobs that failed permanently, newest first."""
        failed = self._find(status=FAILED, load_input=True, load_output=True, sort_desc=True, limit=limit)
        return [_status(_queued_job(found), "failed", str(found.error or KILLED_WORKER)) for found in failed]

    def retry(self, failed_id: str, job: Job) -> None:
        """Queues a job in place of one that failed."""
        self.inbox.put([job])
        self._delete(self._find(workflow_ids=[failed_id], status=FAILED))

    def stats(self) -> QueueStats:
        due, delayed, longest_wait = self.inbox.stats()
        found = Counter(str(found.status) for found in self._find(status=ACTIVE))
        counts: dict[State, int] = {
            "running": found["PENDING"],
            "waiting": found["ENQUEUED"] + due,
            "delayed": delayed,
        }
        return QueueStats(counts, longest_wait)

    def _find(self, load_input: bool = False, load_output: bool = False, **filters: Any) -> list[WorkflowStatus]:
        return self._client.list_workflows(load_input=load_input, load_output=load_output, **filters)

    def _delete(self, found: list[WorkflowStatus]) -> None:
        for start in range(0, len(found), 500):
            self._client.delete_workflows([each.workflow_id for each in found[start : start + 500]])


def _queued_job(found: WorkflowStatus) -> QueuedJob:
    assert found.input is not None
    return QueuedJob.model_validate_json(found.input["args"][0])


def _status(queued_job: QueuedJob, state: State, error: str | None = None) -> JobStatus:
    return JobStatus(
        queued_job.id, queued_job.job, state, queued_job.due, queued_job.crashes, error or queued_job.error
    )
