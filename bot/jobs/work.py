"""Hands each job to the code that knows its kind."""

from dataclasses import dataclass

from agents.wording import Text
from bot.jobs import uninstall
from bot.jobs.job import Job, Running
from bot.pulls import dispatch
from bot.runtime import Runtime


@dataclass(frozen=True)
class Jobs:
    runtime: Runtime

    def ready(self) -> bool:
        return self.runtime.has_app()

    def handle(self, job: Job, running: Running) -> None:
        if job.kind == uninstall.KIND:
            uninstall.uninstall(job, running, self.runtime)
        else:
            dispatch.handle(job, running, self.runtime.services())

    def give_up(self, job: Job, running: Running, cause: Text) -> None:
        if job.kind != uninstall.KIND:
            dispatch.give_up(job, running, self.runtime.services(), cause)
