"""Deletes everything stored for an installation when the App is removed from it."""

import time
import uuid

from agents.types.replace import replace
from bot.queue.inbox import installation_prefix
from bot.service.runtime import Runtime
from bot.store.database import DAY, upsert
from bot.store.retention import forget_installation
from bot.store.tables import uninstalled
from bot.tasks import Job, JobControl
from bot.types import Repository

KIND = "uninstall"
SECOND_SWEEP_SECONDS = 900
"""A second sweep deletes late data: a delivery that was on its way, or the last writes of a worker that died."""
NOTICE_DAYS = 90


def uninstall_job(installation: int, delivery: str) -> Job:
    placeholder = Repository(installation=installation, id=0, owner="", name="")
    return Job(kind=KIND, delivery=delivery, repository=placeholder, ordering_key=KIND)


def late_sweep(installation: int) -> Job:
    """A job for one more sweep. A deleted job runs until its next checkpoint, and stores its trace as it stops."""
    return replace(uninstall_job(installation, f"sweep-{uuid.uuid4()}"), attempt=1)


def uninstall(job: Job, control: JobControl, runtime: Runtime) -> None:
    installation = job.repository.installation
    runtime.queue.forget(installation, unless=lambda other: other.kind == KIND)
    forget_installation(runtime.database, installation)
    with runtime.database.write() as connection:
        upsert(connection, uninstalled, {"id": installation, "expires": time.time() + NOTICE_DAYS * DAY})
    runtime.git.forget(installation_prefix(installation))
    runtime.inbox.scrub()
    runtime.database.scrub()
    if job.attempt == 0:
        control.enqueue(replace(job, attempt=1), SECOND_SWEEP_SECONDS)


def clear_git_caches(runtime: Runtime, seen: set[tuple[int, float]]) -> None:
    """Deletes this machine's git cache of each removed installation, once for each sweep."""
    with runtime.database.read() as connection:
        notices = {(row.id, row.expires) for row in connection.execute(uninstalled.select())}
    for installation, _ in notices - seen:
        runtime.git.forget(installation_prefix(installation))
    seen |= notices
