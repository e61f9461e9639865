"""A unit of work, and what it may ask of the queue that runs it."""

from typing import Any, Protocol

from pydantic import BaseModel

URGENT_LANE = "urgent"
"""Its jobs start even when every slot is taken, so they must be few and quick."""


class Repository(BaseModel, frozen=True):
    installation: int
    id: int
    owner: str
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"


class Job(BaseModel, frozen=True):
    kind: str
    delivery: str
    """GitHub's id for the delivery that led to it. With `kind`, `lane` and `attempt`, it makes the job unique."""
    repository: Repository
    number: int | None = None
    """The pull request's."""
    lane: str
    """Within a repository, the jobs of one lane run one at a time, in order."""
    details: dict[str, Any] = {}
    attempt: int = 0


class Superseded(BaseException):
    """This job was cancelled or taken over. Like KeyboardInterrupt, it passes every step's error policy."""


class Running(Protocol):
    """The queue, as a running job sees it."""

    @property
    def id(self) -> str: ...

    def checkpoint(self) -> None:
        """Call it before each paid call and each write. Raises `Superseded`."""

    def enqueue(self, job: Job, delay: float = 0) -> None:
        """A job that waits out its delay holds neither a thread nor its lane."""

    def cancel(self, lane: str, unless: "Keep") -> None:
        """Cancels the waiting and running jobs of a lane in this repository, except those that `unless` keeps."""


class Keep(Protocol):
    def __call__(self, job: Job, /) -> bool: ...
