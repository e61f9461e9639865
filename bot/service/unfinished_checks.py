"""Finds pull requests whose check waits for a job that will never finish it, and queues a new review.

A job cannot finish its check if the repository is transferred, the installation is suspended, or the App loses its
access meanwhile. The sweep runs every few minutes, and at once when GitHub reports that an installation gained access.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator

from agents.types.change import digest
from bot.service.queue_problems import MAX_JOBS_READ, review_again
from bot.service.runtime import Runtime
from bot.store.database import DAY
from bot.store.pull_state import Stage
from bot.store.pulls import PullStore
from bot.store.summaries import PullSummary, undecided_pulls
from bot.tasks import Job, installation_job
from bot.types import GitHubError

log = logging.getLogger(__name__)

KIND = "finish-checks"
MAX_AGE = 30 * DAY
"""After this long, only a webhook makes the sweep try again."""


def sweep_job(installation: int, delivery: str) -> Job:
    return installation_job(KIND, installation, delivery)


def sweep(runtime: Runtime, now: float) -> None:
    """Queues a review of each unfinished pull request that has no job. One commit gets at most one in a day."""
    unfinished = list(_unfinished(runtime, since=now - MAX_AGE))
    jobs = runtime.queue.unfinished(MAX_JOBS_READ) if unfinished else []
    queued = {
        (each.job.repository.id, each.job.number) for each in jobs if each.state != "delayed" or each.error is None
    }
    left = [(pull, head) for pull, head in unfinished if (pull.repository.id, pull.number) not in queued]
    _review(runtime, left, None, f"day-{now // DAY:.0f}")


def sweep_installation(job: Job, runtime: Runtime) -> None:
    """Queues a review of each unfinished pull request that the job's installation can now reach."""
    _review(runtime, list(_unfinished(runtime)), job.repository.installation, job.delivery)


def _unfinished(runtime: Runtime, since: float = 0) -> Iterator[tuple[PullSummary, str]]:
    """Yields each pull request whose check is not settled, with its head commit."""
    for pull in undecided_pulls(runtime.database):
        if pull.updated >= since:
            state = PullStore(runtime.database, pull.repository).load(pull.number)
            if state.stage in (Stage.REVIEWING, Stage.PENDING):
                yield pull, state.head


def _review(runtime: Runtime, pulls: list[tuple[PullSummary, str]], installation: int | None, occasion: str) -> None:
    by_repository = defaultdict(list)
    for pull, head in pulls:
        by_repository[pull.repository].append((pull.number, head))
    for stored, heads in by_repository.items():
        try:
            repository = runtime.services().github.locate(stored, installation)
        except GitHubError as error:
            log.debug("The checks of %s cannot be finished yet: %s", stored.full_name, error)
            continue
        for number, head in heads if runtime.settings().serves(repository.owner) else ():
            job = review_again(repository, number, f"sweep-{digest(head, occasion)[:16]}")
            if repository.installation != stored.installation:  # jobs of two installations do not wait for each other
                runtime.queue.cancel(stored, job.ordering_key, unless=lambda _: False)
            runtime.inbox.put([job])
