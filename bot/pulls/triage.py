"""Decides whether a pull request is reviewed now, later or not at all, and whose budget pays."""

from collections.abc import Callable
from dataclasses import dataclass

from agents.types.message import Message, text
from agents.types.review import Conclusion
from agents.verdict.findings import stops
from bot.store.pull_state import PullState, StoredReview
from bot.tasks import ReviewPull
from bot.types import WRITERS, NotPermitted, Permission, Pull, Refused
from config.repo import AutoReview, RepoConfig


@dataclass(frozen=True)
class SkipReview:
    reason: Message
    conclusion: Conclusion | None
    """The conclusion of its check. A draft gets none."""
    held: StoredReview | None = None
    """If the check does not pass, the empty review that a person can approve."""


def review_key(delivery: str, retries: int) -> str:
    """Identifies a review by the job that made it."""
    return f"{delivery}/{retries}"


def is_wanted(task: ReviewPull, delivery: str, pull: Pull, state: PullState) -> bool:
    """Whether this job still has a review to do. It has none if another job has done it, or is about to."""
    last = state.last if state.last and state.last.is_of(pull) else None
    settled = state.is_settled_for(pull)
    match task.trigger:
        case "asked" | "changed" | "base_changed":
            return True
        case "retry":
            return last is not None and last.key == review_key(delivery, task.retries - 1)
        case "operator":
            return not settled or state.is_held or task.by is not None
        case "unlabeled":
            return not (settled and last)
        case "opened" | "pushed" | "closed":
            return not settled and not (task.waited and task.head != pull.head)


def is_skip_label(label: str, rules: AutoReview) -> bool:
    return label.casefold() in {skip.casefold() for skip in rules.skip_labels}


def is_skip_author(login: str, rules: AutoReview) -> bool:
    names = {login.casefold(), login.casefold().removesuffix("[bot]")}
    return any(author.casefold() in names for author in rules.skip_authors)


def why_not_reviewed(task: ReviewPull, pull: Pull, config: RepoConfig, state: PullState) -> SkipReview | None:
    """Returns the reason to skip an automatic review, if there is one.

    A pull request that the config excludes passes the check, unless it is from a fork or a finding stopped it.
    One that is skipped for a label or a pause does not pass. The config does not stop an operator from retrying a
    review that someone asked for.
    """
    rules = config.auto_review
    if pull.draft and not rules.drafts:
        return SkipReview(text("It is a draft."), None)
    was_asked_for = task.trigger == "operator" and (task.by or (state.current and state.current.key))
    if not was_asked_for and (reason := _excluded_by_config(pull, rules, state)):
        passes = not (pull.from_fork or (state.last and _was_stopped_by_findings(state.last)))
    elif reason := _stopped_by_person(pull, rules, state):
        passes = False
    else:
        return None
    return SkipReview(reason, "neutral" if passes or not config.verdict.can_fail else "action_required")


def _was_stopped_by_findings(last: StoredReview) -> bool:
    review = last.review
    holding = (finding.only_in_history or stops(finding, last.config) for finding in review.facts.findings)
    return review.verdict.outcome == "request_changes" or (review.verdict.outcome == "hold" and any(holding))


def _excluded_by_config(pull: Pull, rules: AutoReview, state: PullState) -> Message | None:
    if not rules.enabled:
        return text("Automatic reviews are turned off in this repository.")
    if is_skip_author(pull.author, rules) and state.only_author_pushed(pull.head):
        return text("Pull requests by {author} are not reviewed automatically.", author=pull.author)
    if not rules.branches.matches(pull.base_ref):
        return text("Pull requests into `{branch}` are not reviewed automatically.", branch=pull.base_ref)
    return None


def _stopped_by_person(pull: Pull, rules: AutoReview, state: PullState) -> Message | None:
    if label := next((label for label in pull.labels if is_skip_label(label, rules)), None):
        return text("It has the label `{label}`.", label=label)
    return text("Reviews of this pull request are paused.") if state.paused else None


def paying_outsider(task: ReviewPull, pull: Pull, permission: Callable[[str], Permission]) -> str | None:
    """Returns the person whose daily allowance pays for a review, or None if the team's budget pays.

    That is whoever asked for the review, or else the author, if they have no write access.
    """
    if task.by is None and _is_team_work(task, pull):
        return None
    person = task.by or pull.author
    try:
        return None if permission(person) in WRITERS else person
    except (NotPermitted, Refused):
        return person


def _is_team_work(task: ReviewPull, pull: Pull) -> bool:
    """Whether the pull request is clearly the team's own, which saves asking GitHub for a permission.

    Pushing to the repository's own branches takes write access. Opening a pull request between two of them does not,
    if the repository is public.
    """
    return not pull.from_fork and (task.trigger == "pushed" or pull.by_insider or pull.by_bot)
