"""Converts between GitHub's REST payloads and the bot's own types."""

from datetime import datetime

from agents.types.change import Status
from bot.github.api import Json
from bot.types import CheckRun, InlineComment, ListedFile, Pull, PullCommit, Push

_STATUS: dict[str, Status] = {"added": "added", "removed": "deleted", "renamed": "renamed", "copied": "copied"}


def parse_pull(pull: Json) -> Pull:
    repository, source = pull["base"]["repo"], pull["head"]["repo"]
    return Pull(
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
        commits=pull.get("commits", 0),
        url=pull["html_url"],
        repository_url=repository["html_url"],
        clone_url=repository["clone_url"],
        by_insider=repository["private"] or pull.get("author_association") in ("OWNER", "MEMBER", "COLLABORATOR"),
        head_ref=pull["head"]["ref"],
        head_repository=source["full_name"] if source else None,
        opened_at=datetime.fromisoformat(pull["created_at"]).timestamp() if pull.get("created_at") else 0,
    )


def parse_commit(commit: Json) -> PullCommit:
    author, committer = ((commit.get(role) or {}).get("login") for role in ("author", "committer"))
    parent = next((each["sha"] for each in commit.get("parents", ())), None)
    is_signed = commit["commit"].get("verification", {}).get("verified")
    return PullCommit(commit["sha"], parent, author, committer if is_signed else None)


def parse_push(activity: Json) -> Push:
    return Push(
        before=activity["before"] if activity["before"].strip("0") else None,
        after=activity["after"],
        at=datetime.fromisoformat(activity["timestamp"]).timestamp(),
        is_merge=activity["activity_type"] in ("pr_merge", "merge_queue_merge"),
    )


def parse_file(entry: Json) -> ListedFile:
    return ListedFile(
        path=entry["filename"],
        status=_STATUS.get(entry["status"], "modified"),
        old_path=entry.get("previous_filename"),
        blob=entry.get("sha"),
        changed_lines=entry.get("changes", 0),
        patch=entry.get("patch") or "",
    )


def parse_check_run(run: Json) -> CheckRun:
    return CheckRun(id=run["id"], completed=run["status"] == "completed", external_id=run.get("external_id") or "")


def comment_payload(comment: InlineComment) -> Json:
    """GitHub's `line` is the last line of a range, and it refuses a range of one line."""
    side = comment.side.upper()
    start = {"start_line": comment.line, "start_side": side} if comment.line < comment.end_line else {}
    return {"path": comment.path, "line": comment.end_line, "side": side, "body": comment.body, **start}
