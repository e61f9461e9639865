"""What each kind of job does."""

from dataclasses import dataclass

from agents.wording import Text
from bot.jobs.job import Job, Repository, Running
from bot.jobs.ticket import installation_key
from bot.pulls import dispatch
from bot.runtime import Runtime
from bot.store.retention import forget_installation

UNINSTALL = "uninstall"
SECOND_SWEEP_SECONDS = 900
"""A job that was running stops only at its next checkpoint, and stores its trace as it does."""


def uninstall_job(installation: int, delivery: str) -> Job:
    nameless = Repository(installation=installation, id=0, owner="", name="")
    return Job(kind=UNINSTALL, delivery=delivery, repository=nameless, lane=UNINSTALL)


@dataclass(frozen=True)
class Jobs:
    runtime: Runtime

    def ready(self) -> bool:
        return self.runtime.has_app()

    def handle(self, job: Job, running: Running) -> None:
        if job.kind == UNINSTALL:
            self._uninstall(job, running)
        else:
            dispatch.handle(job, running, self.runtime.services())

    def give_up(self, job: Job, running: Running, cause: Text) -> None:
        if job.kind != UNINSTALL:
            dispatch.give_up(job, running, self.runtime.services(), cause)

    def _uninstall(self, job: Job, running: Running) -> None:
        installation = job.repository.installation
        self.runtime.queue.forget(installation, unless=lambda other: other.kind == UNINSTALL)
        forget_installation(self.runtime.database, installation)
        self.runtime.git.forget(installation_key(installation))
        if job.attempt == 0:
            running.enqueue(job.model_copy(update={"attempt": 1}), SECOND_SWEEP_SECONDS)
