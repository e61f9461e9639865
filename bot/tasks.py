"""Tasks and jobs.

A `Task` says what to do, and has one class for each kind. A `Job` is a task for one repository and one delivery, in the
form that the queue stores. Each `kind` and each ordering key is stored, and never changes.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Protocol

from pydantic import BaseModel, Field

from bot.types import Repository

URGENT_KEY = "urgent"
"""Jobs with this ordering key start even when every slot is taken, so they must be few and quick."""


class Job(BaseModel, frozen=True, validate_by_name=True, serialize_by_alias=True):
    kind: str
    delivery: str
    """GitHub's id for the webhook that caused it. With `kind`, `ordering_key` and `attempt`, it identifies the job."""
    repository: Repository
    number: int | None = None
    """The number of the pull request, if the job is about one."""
    ordering_key: str = Field(validation_alias="lane", serialization_alias="lane")
    """Within a repository, jobs with the same key run one at a time, in order."""
    details: dict[str, Any] = {}
    """The fields of the task."""
    attempt: int = 0


def installation_job(kind: str, installation: int, delivery: str) -> Job:
    """A job about a whole installation. It has no task, and its repository is a placeholder."""
    placeholder = Repository(installation=installation, id=0, owner="", name="")
    return Job(kind=kind, delivery=delivery, repository=placeholder, ordering_key=kind)


JobFilter = Callable[[Job], bool]


class Superseded(BaseException):
    """This job was cancelled or taken over. Like KeyboardInterrupt, it is not caught by `except Exception`."""


class JobControl(Protocol):
    """The queue, as a running job sees it."""

    @property
    def id(self) -> str: ...

    def checkpoint(self) -> None:
        """Raises `Superseded` if the job must stop. Call it before each model call and each write."""

    def enqueue(self, job: Job, delay: float = 0) -> None:
        """Adds a job. During its delay it holds no thread and blocks no other job."""

    def cancel(self, ordering_key: str, unless: JobFilter) -> None:
        """Cancels this repository's waiting and running jobs with this key, except where `unless` is true."""


Trigger = Literal["opened", "pushed", "changed", "base_changed", "unlabeled", "closed", "asked", "retry", "operator"]
UNDATED = 1e12
"""Later than any real time, and unlike infinity it can be written in JSON."""


class Task(BaseModel, frozen=True):
    """Something to do. Only tasks with the default ordering key may write a pull request's state."""

    kind: ClassVar[str]

    def ordering_key(self, number: int | None) -> str:
        return f"pull-{number}"

    def job(self, repository: Repository, number: int | None, delivery: str, attempt: int = 0) -> Job:
        return Job(
            kind=self.kind,
            delivery=delivery,
            repository=repository,
            number=number,
            ordering_key=self.ordering_key(number),
            details=self.model_dump(mode="json"),
            attempt=attempt,
        )


class QuickTask(Task, frozen=True):
    """A short task that must not wait behind a review."""

    def ordering_key(self, number: int | None) -> str:
        return f"pull-{number}-desk"


class CommitTask(Task, frozen=True):
    """A task about a commit, for all pull requests that have it as their head."""

    commit: str

    def ordering_key(self, number: int | None) -> str:
        return f"commit-{self.commit}"


class ReviewPull(Task, frozen=True):
    kind = "review"
    trigger: Trigger
    head: str | None = None
    """The head commit at the time of the event. It may have changed since."""
    base_ref: str | None = None
    """The base branch at that time."""
    before: str | None = None
    sender: str | None = None
    """Who opened it or pushed, as GitHub authenticated them."""
    label: str | None = None
    """The label that was removed."""
    by: str | None = None
    """Who asked for it with a command."""
    full: bool = False
    focus: str | None = None
    """What a deep review should look at. Any string, even an empty one, makes it a deep review."""
    waited: bool = False
    """Whether `push_delay` has passed."""
    retries: int = 0

    @property
    def automatic(self) -> bool:
        """Whether a draft, a pause or a skip label can stop it. That includes a retry from the dashboard."""
        return self.trigger not in ("asked", "retry")


class Reconsider(Task, frozen=True):
    """Works out the verdict again, because a person may have approved or dismissed something."""

    kind = "reconsider"


class NoteDetails(Task, frozen=True):
    """Updates the dashboard, because a pull request has a new title or has become a draft."""

    kind = "note-details"


class Interrupt(QuickTask, frozen=True):
    """Cancels the running review if the pull request has changed since it began."""

    kind = "interrupt"


class BaseChanged(Task, frozen=True):
    """A pull request was retargeted, or its base branch was rewritten. The head is the same, but the diff is not."""

    kind = "base-changed"
    branch: str | None = None
    """Set when it is about every pull request into this branch, or that brings in commits from it."""

    def ordering_key(self, number: int | None) -> str:
        return URGENT_KEY


class UserMessage(BaseModel, frozen=True):
    """What a person said to the bot, and where."""

    body: str
    by: str
    at: float = UNDATED
    """When it was written, or an upper bound if GitHub gives no time."""
    url: str = ""
    comment: int | None = None
    """None for a button or the body of a review, which cannot have reactions."""
    thread: int | None = None
    """The comment that opened the thread, if it was said in one."""
    commit: str | None = None
    """The commit that they were looking at, where GitHub says so."""


class ParseCommands(QuickTask, frozen=True):
    kind = "listen"
    message: UserMessage
    author: str | None = None
    """The pull request's author, if the webhook names them."""
    open: bool = True


class RunCommand(Task, frozen=True):
    """Runs one command, whose author has been checked for permission."""

    kind = "order"
    name: str
    argument: str
    message: UserMessage


class ReplyTask(Task, frozen=True):
    """A task that answers a message. It waits only for earlier messages in the same thread."""

    message: UserMessage

    def ordering_key(self, number: int | None) -> str:
        return f"pull-{number}-talk-{self.message.thread or 0}"


class AnswerMessage(ReplyTask, frozen=True):
    kind = "converse"
    question: str | None = None
    """The question of `/review ask`. None for a reply in a thread, which may not be addressed to the bot."""


class ProposeConvention(ReplyTask, frozen=True):
    """Offers to remember the reason for a dismissal as a convention."""

    kind = "reflect"
    finding: str


class Withdraw(Task, frozen=True):
    """Withdraws a finding that the verifier refuted after a reply."""

    kind = "withdraw"
    finding: str
    by: str
    reason: str
    path: str
    quote: str
    needs_person: bool


class ReportDeepReview(Task, frozen=True):
    """Tells whoever asked for a deep review how it went."""

    kind = "account"
    message: UserMessage
    focus: str
    review: str
    """The `delivery` of the deep review's job."""


class Rerun(CommitTask, frozen=True):
    kind = "rerun"


class ShareCheck(CommitTask, frozen=True):
    kind = "share-check"


class CheckMergeGroup(CommitTask, frozen=True):
    kind = "merge-group"
