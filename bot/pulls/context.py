"""One running job, with the repository and the pull request that it is about."""

from dataclasses import dataclass, replace

from bot.github import Repo
from bot.pulls.services import Services
from bot.store.conventions import Learnings
from bot.store.pull_state import Record
from bot.store.pulls import PullStore
from bot.tasks import Job, Running, Task

LONGEST_PAUSE = 600


@dataclass(frozen=True)
class Work:
    job: Job
    running: Running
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
    def learnings(self) -> Learnings:
        return Learnings(self.services.database, self.job.repository)

    @property
    def git_key(self) -> str:
        return f"{self.job.repository.installation}/{self.job.repository.id}"

    @property
    def pause(self) -> float:
        """Seconds to give GitHub before the next attempt."""
        return float(min(2**self.job.attempt / 2, LONGEST_PAUSE))

    def load(self) -> Record:
        return self.store.load(self.number)

    def save(self, record: Record) -> None:
        self.running.checkpoint()
        self.store.save(self.number, record)

    def enqueue(self, task: Task, number: int | None) -> None:
        """Once for a delivery, however often this job runs."""
        self.running.enqueue(task.job(self.job.repository, number, self.job.delivery))

    def later(self, task: Task, delay: float) -> None:
        """This job's next attempt, which holds neither a thread nor the lane while it waits."""
        job = self.job
        self.running.enqueue(task.job(job.repository, job.number, job.delivery, job.attempt + 1), delay)

    def part(self, name: object) -> "Work":
        """For a delivery that leads to several jobs or answers of one kind, which must not pass for repeats."""
        return replace(self, job=self.job.model_copy(update={"delivery": f"{self.job.delivery}.{name}"}))
