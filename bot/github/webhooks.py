"""Checks a webhook's signature and turns its payload into jobs. It does no I/O, so the receiver answers quickly."""

import hmac
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import parse_qs

from pydantic import ValidationError
from pydantic_core import from_json

from bot.github.api import Json
from bot.tasks import (
    UNDATED,
    AnswerMessage,
    BaseChanged,
    CheckMergeGroup,
    Interrupt,
    Job,
    NoteDetails,
    ParseCommands,
    Reconsider,
    Rerun,
    ReviewPull,
    Task,
    Trigger,
    UserMessage,
)
from bot.types import Repository

EVENT_HEADER = "X-GitHub-Event"
DELIVERY_HEADER = "X-GitHub-Delivery"
SIGNATURE_HEADER = "X-Hub-Signature-256"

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

NEW_ACCESS = {
    ("installation", "created"),
    ("installation", "unsuspend"),
    ("installation", "new_permissions_accepted"),
    ("installation_repositories", "added"),
    ("repository", "transferred"),
}

Tasks = Iterator[tuple[int | None, Task]]


def is_signed(body: bytes, signature: str, secret: str) -> bool:
    """Whether the delivery's signature was made from this body with this secret."""
    expected = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
    return hmac.compare_digest(expected.encode(), signature.encode())


def parse_payload(body: bytes, content_type: str) -> Json:
    """Reads a body in either of the formats that GitHub sends, JSON or a form. Raises `ValueError`."""
    if content_type == "application/x-www-form-urlencoded" and body.startswith(b"payload="):
        body = parse_qs(body.decode(), keep_blank_values=True)["payload"][0].encode()
    try:
        payload = from_json(body)
    except ValueError as error:
        raise ValueError(f"the body is not JSON ({error})") from error
    if not isinstance(payload, dict):
        raise ValueError("the body is not a JSON object")
    return payload


def removed_installation(event: str, payload: Json) -> int | None:
    """The installation's id, if this delivery says that the App was uninstalled."""
    match event, payload:
        case "installation", {"action": "deleted", "installation": {"id": int(installation)}}:
            return installation
    return None


def installation_with_new_access(event: str, payload: Json) -> int | None:
    """The installation's id, if this delivery says that it can reach or do something that it could not before."""
    match payload:
        case {"action": str(action), "installation": {"id": int(installation)}} if (event, action) in NEW_ACCESS:
            return installation
    return None


def jobs_for(event: str, payload: Json, delivery: str) -> list[Job]:
    """The jobs that a delivery asks for. Raises `ValueError` with the cause if the payload is malformed."""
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


def _pull_request(action: str, payload: Json) -> Tasks:
    edited = (payload.get("changes") or {}) if action == "edited" else {}
    if action == "converted_to_draft" or "title" in edited:
        yield payload["pull_request"]["number"], NoteDetails()
    retargeted = "base" in edited
    if action not in TRIGGERS and not retargeted:
        return
    pull, label = payload["pull_request"], payload.get("label") or {}
    if action in ("synchronize", "edited", "closed"):
        yield pull["number"], Interrupt()
    head, before = pull["head"]["sha"], payload.get("before")
    if retargeted or before == head:  # `synchronize` with the same head means that the base changed
        yield pull["number"], BaseChanged()
        return
    about = {"head": head, "before": before, "sender": (payload.get("sender") or {}).get("login")}
    about["base_ref"] = (pull.get("base") or {}).get("ref")
    yield pull["number"], ReviewPull(trigger=TRIGGERS[action], label=label.get("name"), **about)


def _push(_: str, payload: Json) -> Tasks:
    """Reports a force-push, which can remove commits from a base branch and so add them to its pull requests."""
    if payload["forced"] and not payload["deleted"] and payload["ref"].startswith("refs/heads/"):
        yield None, BaseChanged(branch=payload["ref"].removeprefix("refs/heads/"))


def _issue_comment(action: str, payload: Json) -> Tasks:
    if action == "created" and payload["issue"].get("pull_request"):
        comment = payload["comment"]
        yield from _commands(payload["issue"], comment, comment=comment["id"], at=_time(comment["created_at"]))


def _review_comment(action: str, payload: Json) -> Tasks:
    if action == "created":
        comment = payload["comment"]
        where = {"comment": comment["id"], "thread": comment.get("in_reply_to_id") or comment["id"]}
        yield from _commands(payload["pull_request"], comment, at=_time(comment["created_at"]), **where)
        if comment.get("in_reply_to_id") and _is_person(comment["user"]):
            yield payload["pull_request"]["number"], AnswerMessage(message=_message(comment, **where))


def _review(action: str, payload: Json) -> Tasks:
    pull, review = payload["pull_request"], payload["review"]
    if action not in ("submitted", "dismissed") or not _is_person(review["user"]):
        return
    if review["state"].lower() != "commented":
        yield pull["number"], Reconsider()
    if action == "submitted":
        yield from _commands(pull, review, commit=review["commit_id"], at=_time(review.get("submitted_at")))


def _check_run(action: str, payload: Json) -> Tasks:
    """Reads a click on a check run. The number comes from `external_id`, as `pull_requests` is empty for forks."""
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


def _commands(pull: Json, post: Json, **where: Any) -> Tasks:
    if _is_person(post["user"]) and "/review" in (post["body"] or "").lower():
        message = _message(post, **where)
        author = (pull["user"] or {}).get("login", "ghost")
        yield pull["number"], ParseCommands(message=message, author=author, open=pull["state"] == "open")


def _message(post: Json, **where: Any) -> UserMessage:
    return UserMessage(body=post["body"] or "", by=post["user"]["login"], url=post["html_url"], **where)


def _is_person(user: Json | None) -> bool:
    return user is not None and user.get("type") != "Bot" and not user["login"].endswith("[bot]")


def _time(stamp: str | None) -> float:
    """The end of the second that a timestamp names, since GitHub drops fractions of a second."""
    return datetime.fromisoformat(stamp).timestamp() + 1 if stamp else UNDATED


def _repository(payload: Json) -> Repository:
    repository = payload["repository"]
    return Repository(
        installation=payload["installation"]["id"],
        id=repository["id"],
        owner=repository["owner"]["login"],
        name=repository["name"],
    )
