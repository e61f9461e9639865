"""Deletes everything stored for an installation when the App is removed from it."""

import time
import uuid

from agents.types.replace import replace
from bot.queue.inbox import installation_prefix
from bot.service.runtime import Runtime
from bot.store.database import DAY, upsert
from bot.store.retention import forget_installation
from bot.store.tables import uninstalled
from bot.tasks import Job, JobControl, installation_job

KIND = "uninstall"
REPEAT_SECONDS = 900
"""The job then runs again, for a delivery that was on its way, or the last writes of a worker that died."""
NOTICE_DAYS = 90


def uninstall_job(installation: int, delivery: str) -> Job:
    return installation_job(KIND, installation, delivery)


def repeated_uninstall_job(installation: int) -> Job:
    """A job that deletes the data once more. A cancelled job runs to its next checkpoint, and then stores its trace."""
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
        control.enqueue(replace(job, attempt=1), REPEAT_SECONDS)


def clear_git_caches(runtime: Runtime, seen: set[tuple[int, float]]) -> None:
    """Deletes this machine's git cache of each removed installation, once for each run of its uninstall job."""
    with runtime.database.read() as connection:
        notices = {(row.id, row.expires) for row in connection.execute(uninstalled.select())}
    for installation, _ in notices - seen:
        runtime.git.forget(installation_prefix(installation))
    seen |= notices
