"""A job as the queue holds it."""

from urllib.parse import quote

from pydantic import BaseModel

from bot.tasks import URGENT_LANE, Job
from bot.types import Repository


class QueuedJob(BaseModel, frozen=True):
    job: Job
    due: float
    reruns: int = 0
    """How often the queue has put this job off."""
    crashes: int = 0
    error: str | None = None
    """Why it was last put off."""

    @property
    def id(self) -> str:
        """The same for a delivery that is sent twice, which is why it runs once."""
        job = self.job
        return _path(job.repository, job.lane, job.kind, job.delivery, job.attempt, self.reruns)


def lane_key(repository: Repository, lane: str) -> str:
    """The ids of the lane's tickets start with it."""
    return _path(repository, lane)


def installation_key(installation: int) -> str:
    """The ids of the installation's tickets start with it."""
    return f"{installation}/"


def is_urgent(lane: str) -> bool:
    """Whether this lane key is that of a repository's urgent lane."""
    return lane.endswith(f"/{URGENT_LANE}/")


def repository_of(key: str) -> str:
    return key.split("/")[1]


def _path(repository: Repository, *parts: str | int) -> str:
    return "".join(f"{quote(str(part), safe='')}/" for part in (repository.installation, repository.id, *parts))
