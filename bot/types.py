"""Data and errors that every part of the bot shares: repositories, pull requests, checks and GitHub's failures."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel

from agents.types.change import Side

Permission = Literal["admin", "write", "read", "none"]
ReviewEvent = Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"]
CheckConclusion = Literal["success", "failure", "action_required", "neutral", "cancelled"]
Reaction = Literal["eyes", "+1", "-1", "confused", "rocket"]


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    body: str
    author: str
    """As REST spells it: a bot's name ends in `[bot]`."""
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

    @classmethod
    def parse(cls, pull: dict[str, Any]) -> Self:
        """Reads a REST answer, or the `pull_request` of a webhook."""
        repository, source = pull["base"]["repo"], pull["head"]["repo"]
        return cls(
            number=pull["number"],
            title=pull["title"],
            body=pull["body"] or "",
            author=pull["user"]["login"] if pull["user"] else "ghost",
            open=pull["state"] == "open",
            draft=bool(pull.get("draft")),
            labels=tuple(label["name"] for label in pull["labels"]),
            head=pull["head"]["sha"],
            base_ref=pull["base"]["ref"],
            base_commit=pull["base"]["sha"],
            default_branch=repository["default_branch"],
            from_fork=source is None or source["id"] != repository["id"],  # a deleted fork is null
            changed_files=pull.get("changed_files", 0),
            url=pull["html_url"],
            repository_url=repository["html_url"],
            clone_url=repository["clone_url"],
            by_insider=repository["private"] or pull.get("author_association") in ("OWNER", "MEMBER", "COLLABORATOR"),
        )


@dataclass(frozen=True)
class Created:
    id: int
    url: str


@dataclass(frozen=True)
class InlineComment:
    path: str
    line: int
    end_line: int
    side: Side
    body: str

    def payload(self) -> dict[str, Any]:
        """GitHub's `line` is the last of a range, and it refuses a range of one line."""
        side = self.side.upper()
        start = {"start_line": self.line, "start_side": side} if self.line < self.end_line else {}
        return {"path": self.path, "line": self.end_line, "side": side, "body": self.body, **start}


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
    head: str
    completed: bool
    conclusion: str | None
    external_id: str
    title: str

    @classmethod
    def parse(cls, run: dict[str, Any]) -> Self:
        return cls(
            id=run["id"],
            head=run["head_sha"],
            completed=run["status"] == "completed",
            conclusion=run["conclusion"],
            external_id=run.get("external_id") or "",
            title=(run.get("output") or {}).get("title") or "",
        )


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
    """GitHub understood and did nothing (422 and its kin). The same request would be refused again."""


class NotPermitted(GitHubError):
    """The credentials are wrong (401) or do not reach that far (403)."""


class NotFound(GitHubError):
    """It is gone, or hidden from these credentials."""


class RateLimited(GitHubError):
    """Nothing was done. The caller decides how to wait out `retry_after` seconds."""

    def __init__(self, message: str, status: int | None, retry_after: float) -> None:
        super().__init__(message, status)
        self.retry_after = retry_after


class Unavailable(GitHubError):
    """A 5xx, a timeout or a broken connection. A write may have been made all the same: look before repeating it."""
