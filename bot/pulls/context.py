"""One running job, with the repository and the pull request that it is about."""

from dataclasses import dataclass, replace

from bot.github import Repo
from bot.pulls.services import Services
from bot.store.conventions import ConventionStore
from bot.store.pull_state import PullState
from bot.store.pulls import PullStore
from bot.tasks import Job, JobControl, Task

MAX_PAUSE_SECONDS = 600


@dataclass(frozen=True)
class JobContext:
    job: Job
    control: JobControl
    services: Services

    @property
    def number(self) -> int:
        if self.job.number is None:
            raise ValueError(f"A {self.job.kind} job is about no one pull request")
        return self.job.number

    @property
    def repo(self) -> Repo:
        return self.services.github.repo(self.job.repository)

    @property
    def store(self) -> PullStore:
        return PullStore(self.services.database, self.job.repository)

    @property
    def conventions(self) -> ConventionStore:
        return ConventionStore(self.services.database, self.job.repository)

    @property
    def git_key(self) -> str:
        return f"{self.job.repository.installation}/{self.job.repository.id}"

    @property
    def pause(self) -> float:
        """Seconds to give GitHub before the next attempt."""
        return float(min(2**self.job.attempt / 2, MAX_PAUSE_SECONDS))

    def load(self) -> PullState:
        return self.store.load(self.number)

    def save(self, state: PullState) -> None:
        self.control.checkpoint()
        self.store.save(self.number, state)

    def enqueue(self, task: Task, number: int | None) -> None:
        """Once for a delivery, however often this job runs."""
        self.control.enqueue(task.job(self.job.repository, number, self.job.delivery))

    def later(self, task: Task, delay: float) -> None:
        """This job's next attempt, which holds neither a thread nor the lane while it waits."""
        job = self.job
        self.control.enqueue(task.job(job.repository, job.number, job.delivery, job.attempt + 1), delay)

    def part(self, name: object) -> "JobContext":
        """For a delivery that leads to several jobs or answers of one kind, which must not pass for repeats."""
        return replace(self, job=self.job.model_copy(update={"delivery": f"{self.job.delivery}.{name}"}))
