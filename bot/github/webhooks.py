"""Which jobs a webhook calls for. The receiver runs this before it answers, so it reads the payload and no more."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from bot.tasks import (
    UNDATED,
    AnswerMessage,
    BaseChanged,
    CheckMergeGroup,
    Interrupt,
    Job,
    ParseCommands,
    Reconsider,
    Rerun,
    ReviewPull,
    Task,
    Trigger,
    UserMessage,
)
from bot.types import Repository

APPROVE_BUTTON = "approve"
MERGE_GROUP = "merge-group"
"""The `external_id` of a merge group's check run. That of a pull request's is its number."""

TRIGGERS: dict[str, Trigger] = {
    "opened": "opened",
    "synchronize": "pushed",
    "reopened": "changed",
    "ready_for_review": "changed",
    "unlabeled": "unlabeled",
    "closed": "closed",
}

Json = dict[str, Any]
Tasks = Iterator[tuple[int | None, Task]]


def jobs_for(event: str, payload: Json, delivery: str) -> list[Job]:
    """Raises `ValueError`, saying why, for a payload that is not what GitHub sends for that event."""
    read = READERS.get(event)
    if read is None or not payload.get("installation"):
        return []
    try:
        action = "" if event == "push" else payload["action"]
        return [task.job(_repository(payload), number, delivery) for number, task in read(action, payload)]
    except KeyError as error:
        raise ValueError(f"The {event} payload has no {error}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"The {event} payload has a wrong {problem['loc'][-1]!r}: {problem['msg']}") from error
    except (TypeError, AttributeError) as error:
        raise ValueError(f"The {event} payload has a field of the wrong type: {error}") from error


def review_again(repository: Repository, number: int, delivery: str) -> Job:
    """What `/review` asks for, for an operator who wants the same."""
    return ReviewPull(trigger="asked").job(repository, number, delivery)


def _pull_request(action: str, payload: Json) -> Tasks:
    retargeted = action == "edited" and "base" in (payload.get("changes") or {})
    if action not in TRIGGERS and not retargeted:
        return
    pull, label = payload["pull_request"], payload.get("label") or {}
    if action in ("synchronize", "edited", "closed"):
        yield pull["number"], Interrupt()
    head, before = pull["head"]["sha"], payload.get("before")
    if retargeted or before == head:  # with the head unmoved, `synchronize` tells of the base
        yield pull["number"], BaseChanged()
        return
    about = {"head": head, "before": before, "sender": (payload.get("sender") or {}).get("login")}
    yield pull["number"], ReviewPull(trigger=TRIGGERS[action], label=label.get("name"), **about)


def _push(_: str, payload: Json) -> Tasks:
    """A forced push can take commits out of a base branch, which puts them into its pull requests."""
    if payload["forced"] and not payload["deleted"] and payload["ref"].startswith("refs/heads/"):
        yield None, BaseChanged(branch=payload["ref"].removeprefix("refs/heads/"))


def _issue_comment(action: str, payload: Json) -> Tasks:
    if action == "created" and payload["issue"].get("pull_request"):
        comment = payload["comment"]
        yield from _said(payload["issue"], comment, comment=comment["id"], at=_time(comment["created_at"]))


def _review_comment(action: str, payload: Json) -> Tasks:
    if action == "created":
        comment = payload["comment"]
        where = {"comment": comment["id"], "thread": comment.get("in_reply_to_id") or comment["id"]}
        yield from _said(payload["pull_request"], comment, at=_time(comment["created_at"]), **where)
        if comment.get("in_reply_to_id") and _is_person(comment["user"]):
            yield payload["pull_request"]["number"], AnswerMessage(message=_message(comment, **where))


def _review(action: str, payload: Json) -> Tasks:
    pull, review = payload["pull_request"], payload["review"]
    if action not in ("submitted", "dismissed") or not _is_person(review["user"]):
        return
    if review["state"].lower() != "commented":
        yield pull["number"], Reconsider()
    if action == "submitted":
        yield from _said(pull, review, commit=review["commit_id"], at=_time(review.get("submitted_at")))


def _check_run(action: str, payload: Json) -> Tasks:
    """A run's own list of pull requests is empty for forks, so the number comes from its `external_id`."""
    run = payload["check_run"]
    commit, subject = run["head_sha"], run.get("external_id") or ""
    number = int(subject) if subject.isdecimal() else None
    if action == "rerequested":
        yield (None, CheckMergeGroup(commit=commit)) if subject == MERGE_GROUP else (number, Rerun(commit=commit))
    elif action == "requested_action" and number and payload["requested_action"]["identifier"] == APPROVE_BUTTON:
        pressed = UserMessage(body="/review approve", by=payload["sender"]["login"], commit=commit)
        yield number, ParseCommands(message=pressed)


def _check_suite(action: str, payload: Json) -> Tasks:
    if action == "rerequested":
        yield None, Rerun(commit=payload["check_suite"]["head_sha"])


def _merge_group(action: str, payload: Json) -> Tasks:
    if action == "checks_requested":
        yield None, CheckMergeGroup(commit=payload["merge_group"]["head_sha"])


READERS: dict[str, Callable[[str, Json], Tasks]] = {
    "pull_request": _pull_request,
    "push": _push,
    "issue_comment": _issue_comment,
    "pull_request_review_comment": _review_comment,
    "pull_request_review": _review,
    "check_run": _check_run,
    "check_suite": _check_suite,
    "merge_group": _merge_group,
}


def _said(pull: Json, said: Json, **where: Any) -> Tasks:
    if _is_person(said["user"]) and "/review" in (said["body"] or "").lower():
        message = _message(said, **where)
        author = (pull["user"] or {}).get("login", "ghost")
        yield pull["number"], ParseCommands(message=message, author=author, open=pull["state"] == "open")


def _message(said: Json, **where: Any) -> UserMessage:
    return UserMessage(body=said["body"] or "", by=said["user"]["login"], url=said["html_url"], **where)


def _is_person(user: Json | None) -> bool:
    return user is not None and user.get("type") != "Bot" and not user["login"].endswith("[bot]")


def _time(stamp: str | None) -> float:
    """GitHub cuts its times to whole seconds, and this is the end of that second."""
    return datetime.fromisoformat(stamp).timestamp() + 1 if stamp else UNDATED


def _repository(payload: Json) -> Repository:
    repository = payload["repository"]
    return Repository(
        installation=payload["installation"]["id"],
        id=repository["id"],
        owner=repository["owner"]["login"],
        name=repository["name"],
    )
