"""Jobs, and the task that each kind of job carries."""

from typing import Any, ClassVar, Literal, Protocol

from pydantic import BaseModel

from bot.types import Repository

URGENT_LANE = "urgent"
"""Its jobs start even when every slot is taken, so they must be few and quick."""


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


class JobControl(Protocol):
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


Trigger = Literal["opened", "pushed", "changed", "base_changed", "unlabeled", "closed", "asked", "retry"]
UNDATED = 1e12
"""Later than any real time, and unlike infinity it can be written in JSON."""


class Task(BaseModel, frozen=True):
    """By default it runs in the pull request's own lane, the only place where its record is written."""

    kind: ClassVar[str]

    def lane(self, number: int | None) -> str:
        return f"pull-{number}"

    def job(self, repository: Repository, number: int | None, delivery: str, attempt: int = 0) -> Job:
        return Job(
            kind=self.kind,
            delivery=delivery,
            repository=repository,
            number=number,
            lane=self.lane(number),
            details=self.model_dump(mode="json"),
            attempt=attempt,
        )


class QuickTask(Task, frozen=True):
    """It is quick, and must not wait behind a review."""

    def lane(self, number: int | None) -> str:
        return f"pull-{number}-desk"


class CommitTask(Task, frozen=True):
    """It is about a commit, whichever pull requests have it."""

    commit: str

    def lane(self, number: int | None) -> str:
        return f"commit-{self.commit}"


class ReviewPull(Task, frozen=True):
    kind = "review"
    trigger: Trigger
    head: str | None = None
    """The head when the event happened, which may no longer be it."""
    before: str | None = None
    sender: str | None = None
    """Who opened it or pushed, as GitHub authenticated them."""
    label: str | None = None
    """The one that was removed."""
    by: str | None = None
    """Who asked for it with a command."""
    full: bool = False
    focus: str | None = None
    """Makes it a deep review, even if empty."""
    waited: bool = False
    """`push_delay` has passed."""
    retries: int = 0

    @property
    def automatic(self) -> bool:
        return self.trigger not in ("asked", "retry")


class Reconsider(Task, frozen=True):
    """A person may have decided something."""

    kind = "reconsider"


class Interrupt(QuickTask, frozen=True):
    """The review under way may be of a change that no longer stands."""

    kind = "interrupt"


class BaseChanged(Task, frozen=True):
    """A pull request was retargeted, or its base branch was rewritten. The head is the same, but the diff is not."""

    kind = "base-changed"
    branch: str | None = None
    """Set when it is about every pull request into this branch."""

    def lane(self, number: int | None) -> str:
        return URGENT_LANE


class UserMessage(BaseModel, frozen=True):
    """What a person said to the bot, and where."""

    body: str
    by: str
    at: float = UNDATED
    """The latest that it can have been said."""
    url: str = ""
    comment: int | None = None
    """None for a button or the body of a review, which take no reaction."""
    thread: int | None = None
    """The comment that opened the thread, if it was said in one."""
    commit: str | None = None
    """The commit that they were looking at, where GitHub says so."""


class ParseCommands(QuickTask, frozen=True):
    kind = "listen"
    message: UserMessage
    author: str | None = None
    """Of the pull request, where the payload says so."""
    open: bool = True


class RunCommand(Task, frozen=True):
    """One command, from someone who may give it."""

    kind = "order"
    name: str
    argument: str
    message: UserMessage


class ReplyTask(Task, frozen=True):
    """It waits only for what was said before it in the same thread."""

    message: UserMessage

    def lane(self, number: int | None) -> str:
        return f"pull-{number}-talk-{self.message.thread or 0}"


class AnswerMessage(ReplyTask, frozen=True):
    kind = "converse"
    question: str | None = None
    """Of `/review ask`. Without one it is a reply in a thread, which may be from anyone and for anyone."""


class ProposeConvention(ReplyTask, frozen=True):
    """The reason for a dismissal may be worth remembering."""

    kind = "reflect"
    finding: str


class Withdraw(Task, frozen=True):
    """The verifier has taken a finding back."""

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
    """The delivery of its job."""


class Rerun(CommitTask, frozen=True):
    kind = "rerun"


class ShareCheck(CommitTask, frozen=True):
    kind = "share-check"


class CheckMergeGroup(CommitTask, frozen=True):
    kind = "merge-group"
