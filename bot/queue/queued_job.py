"""A job as the queue stores it, and the format of its id."""

from urllib.parse import quote

from pydantic import BaseModel

from bot.tasks import URGENT_KEY, Job
from bot.types import Repository


class QueuedJob(BaseModel, frozen=True):
    """A job, with what the queue knows about it."""

    job: Job
    due: float
    reruns: int = 0
    """How often the queue has scheduled this job again, for any reason."""
    crashes: int = 0
    error: str | None = None
    """Why it was last scheduled again."""

    @property
    def id(self) -> str:
        """A delivery that is sent twice gives the same id, so its job runs once."""
        job = self.job
        return _path(job.repository, job.ordering_key, job.kind, job.delivery, job.attempt, self.reruns)


def partition_of(repository: Repository, ordering_key: str) -> str:
    """The DBOS partition for one ordering key of one repository. The ids of its jobs start with this."""
    return _path(repository, ordering_key)


def installation_prefix(installation: int) -> str:
    """The ids of the installation's jobs start with this."""
    return f"{installation}/"


def is_urgent(partition: str) -> bool:
    return partition.endswith(f"/{URGENT_KEY}/")


def repository_of(partition: str) -> str:
    return partition.split("/")[1]


def _path(repository: Repository, *parts: str | int) -> str:
    return "".join(f"{quote(str(part), safe='')}/" for part in (repository.installation, repository.id, *parts))
