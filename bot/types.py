"""Data and errors that every part of the bot shares: repositories, pull requests, checks and GitHub's failures."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from agents.types.change import Side, Status

Permission = Literal["admin", "maintain", "write", "read", "none"]
MAINTAINERS = ("admin", "maintain")
"""The permissions with which an author may overrule the review of their own change."""
WRITERS = (*MAINTAINERS, "write")
"""The permissions that give write access."""
ReviewEvent = Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"]
CheckConclusion = Literal["success", "failure", "action_required", "neutral", "cancelled"]


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    body: str
    author: str
    """The login as the REST API gives it: a bot's ends in `[bot]`."""
    open: bool
    draft: bool
    labels: tuple[str, ...]
    head: str
    base_ref: str
    base_commit: str
    """Where GitHub last saw the base branch. It lags while the pull request is open, and is fixed once closed."""
    default_branch: str
    from_fork: bool
    changed_files: int
    """Zero in a listing, which does not count them."""
    url: str
    repository_url: str
    clone_url: str
    by_insider: bool = False
    """The author is a member or a collaborator, or the repository is private. That is no proof of write access."""
    head_ref: str = ""
    head_repository: str | None = None
    """`OWNER/NAME` of the repository that has the branch. None for a deleted fork."""
    opened_at: float = 0
    commits: int = 0
    """Zero in a listing, like `changed_files`."""

    @property
    def by_bot(self) -> bool:
        return self.author.endswith("[bot]")


@dataclass(frozen=True)
class ListedFile:
    """An entry in GitHub's list of a pull request's files."""

    path: str
    status: Status
    old_path: str | None = None
    blob: str | None = None
    changed_lines: int = 0
    patch: str = ""
    """Empty where GitHub leaves it out, as for a binary or large file."""


@dataclass(frozen=True)
class Push:
    before: str | None
    """None if it created the branch."""
    after: str
    at: float = 0
    is_merge: bool = False
    """It is the merge of another pull request."""


@dataclass(frozen=True)
class PullCommit:
    id: str
    parent: str | None
    """The first one."""
    author: str | None
    """The account that has the author's address, if any. Anyone can write any address into a commit."""
    signed_by: str | None
    """The committer's account, if GitHub verified the signature. GitHub's own is `web-flow`."""


@dataclass(frozen=True)
class InlineComment:
    path: str
    line: int
    end_line: int
    side: Side
    body: str


@dataclass(frozen=True)
class CheckButton:
    """A button on a check run. GitHub takes three, with at most 20, 20 and 40 characters in these fields."""

    identifier: str
    label: str
    description: str


@dataclass(frozen=True)
class CheckOutput:
    title: str
    summary: str


@dataclass(frozen=True)
class CheckRun:
    id: int
    completed: bool
    external_id: str


class Repository(BaseModel, frozen=True):
    installation: int
    id: int
    owner: str
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"


class GitHubError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Refused(GitHubError):
    """GitHub rejected the request, as with a 422, and changed nothing. It would reject the same request again."""


class NotPermitted(GitHubError):
    """The credentials are wrong (401) or lack the permission (403)."""


class NotFound(GitHubError):
    """It is gone, or hidden from these credentials."""


class RateLimited(GitHubError):
    """A rate limit was reached and nothing changed. The caller should wait `retry_after` seconds."""

    def __init__(self, message: str, status: int | None, retry_after: float) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


class Unavailable(GitHubError):
    """A 5xx, a timeout or a broken connection. A write may still have succeeded, so check before repeating it."""


PERMANENT_ERRORS = (Refused, NotPermitted, NotFound)
"""The failures that a retry would not change."""
