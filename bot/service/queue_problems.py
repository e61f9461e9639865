"""What still needs the operator: held reviews and failed jobs, and how each is retried."""

from dataclasses import dataclass

from agents.types.change import digest
from agents.types.message import Message
from agents.types.replace import replace
from bot.diffs.source import is_size_limit
from bot.queue.queue import JobStatus
from bot.service.runtime import Runtime
from bot.store.database import Database
from bot.store.pulls import PullStore
from bot.store.repositories import find_repository
from bot.store.runs import Runs
from bot.store.summaries import PullSummary, held_pulls, summary_of
from bot.tasks import BaseChanged, Interrupt, Job, Reconsider, Rerun, ReviewPull
from bot.types import Repository

MAX_JOBS_READ = 10_000
VERDICT_JOBS = {task.kind for task in (ReviewPull, Reconsider, Interrupt, BaseChanged, Rerun)}
"""The kinds of job whose only purpose is a verdict, so that a later verdict makes up for their failure."""


@dataclass(frozen=True)
class HeldReview:
    pull: PullSummary
    causes: tuple[Message, ...]

    @property
    def id(self) -> str:
        return f"{self.pull.repository.id}/{self.pull.number}"

    @property
    def can_retry(self) -> bool:
        return bool(self.pull.repository.name) and not all(map(is_size_limit, self.causes))


class QueueProblems:
    """The queue's problems, as they stand when this is created."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._database = runtime, runtime.database
        self.unfinished = runtime.queue.unfinished(MAX_JOBS_READ)
        self.failed = failed_jobs(runtime)
        reviews = (each for each in self.unfinished + self.failed if each.job.kind == ReviewPull.kind)
        listed = {(each.job.repository.id, each.job.number) for each in reviews if each.state != "delayed"}
        self.held = [pull for pull in held_pulls(self._database) if (pull.repository.id, pull.number) not in listed]
        """Leaves out those that are about to be reviewed again, or are listed as failed."""

    def held_reviews(self, limit: int | None = None) -> list[HeldReview]:
        """`held`, each with its causes. This reads every one's state."""
        found = []
        for pull in self.held[:limit]:
            if current := PullStore(self._database, pull.repository).load(pull.number).current:
                causes = dict.fromkeys(part.cause for part in current.review.coverage.unreviewed)
                found.append(HeldReview(pull, tuple(causes)))
        return found

    def retry(self, wanted: str, seen: float) -> int:
        """Retries the problem with this id, or all that are `held` or `failed`, and returns how many there were.

        `seen` is when the operator loaded the list, and newer problems are not retried. Each new job is named after its
        problem, so a second click adds nothing.
        """
        failed = [each for each in self.failed if wanted in ("failed", each.id) and each.due <= seen]
        for each in failed:
            self._runtime.queue.retry(each.id, self._repeat(each))
        held = [
            review_again(each.pull.repository, each.pull.number, f"retry-{each.pull.updated}")
            for each in self.held_reviews()
            if wanted in ("held", each.id) and each.can_retry and each.pull.updated <= seen
        ]
        for job in held:
            self._runtime.inbox.put([job])
        return len(failed) + len(held)

    def _repeat(self, failed: JobStatus) -> Job:
        """The job that replaces a failed one. A review gets a new task: the old one would see a verdict and stop."""
        job, delivery = failed.job, f"retry-{digest(failed.id)[:32]}"
        repository = find_repository(self._database, job.repository.id) or job.repository
        if job.kind != ReviewPull.kind or job.number is None:
            return replace(job, repository=repository, delivery=delivery, attempt=0)
        return review_again(repository, job.number, delivery, job.details.get("by"))


def review_again(repository: Repository, number: int, delivery: str, asked_by: str | None = None) -> Job:
    return ReviewPull(trigger="operator", by=asked_by).job(repository, number, delivery)


def failed_jobs(runtime: Runtime) -> list[JobStatus]:
    """The failed jobs that still matter, newest first."""
    return [each for each in runtime.queue.failed() if not _is_outdated(runtime.database, each)]


def _is_outdated(database: Database, failed: JobStatus) -> bool:
    """Whether its pull request has since been closed, or has got the verdict that the job was for."""
    repository, number = failed.job.repository.id, failed.job.number
    if number is None or (pull := summary_of(database, repository, number)) is None:
        return False
    if not pull.open:
        return True
    if failed.job.kind not in VERDICT_JOBS or pull.status in ("pending", "reviewing") or pull.updated < failed.due:
        return False
    # The hold that the failed job itself published does not count as a later verdict.
    run = Runs(database).last_published(repository, number)
    return not pull.held or (run is not None and run.started > failed.due)
