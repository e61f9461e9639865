"""The commands with which a person overrules a review: `/review approve` and `/review dismiss`."""

import re

from agents.types.history import Approval, Dismissal
from agents.types.message import text
from bot.pulls.commands.command import Access, Command, ReplyLines
from bot.pulls.context import JobContext
from bot.pulls.publish.posted import Posted
from bot.pulls.publish.verdict import apply_decision
from bot.store.pull_state import PullState
from bot.tasks import ProposeConvention, Reconsider, RunCommand

LIKE_AN_ID = re.compile(r"(?=.*\d)[0-9a-f]{6}")
MAX_REASON_LENGTH = 500
REFLECTION_SECONDS = 120
"""Before a convention is proposed, so that the person has time to finish, or to state one themselves."""


def dismiss(context: JobContext, task: RunCommand) -> ReplyLines:
    state = context.load()
    if state.last is None:
        return [text("No review of this pull request is on record. Comment `/review` first.")]
    known = {finding.id: finding for finding in state.last.review.facts.findings}
    word, *rest = task.argument.split(maxsplit=1) or [""]
    named = word.strip("`#:,.").lower()
    if named in known or LIKE_AN_ID.fullmatch(named):  # a mistyped id must not dismiss the thread's own finding
        finding, reason = known.get(named), "".join(rest)
    else:
        finding, reason = known.get(_finding_under_discussion(context, task.message.thread)), task.argument
    if finding is None:
        return [
            text("That names no open finding. Reply to the finding's comment, or give its id: `/review dismiss ID`.")
        ]
    listed = [finding, *(other for other in known.values() if other.same_as == finding.id)]
    withdraw(
        context, state, *(Dismissal(finding=f, by=task.message.by, reason=reason[:MAX_REASON_LENGTH]) for f in listed)
    )
    if reason.strip():
        context.part("reflect").later(ProposeConvention(message=task.message, finding=finding.id), REFLECTION_SECONDS)
    return [] if state.current else [text("Dismissed. It will be left out of the next review.")]


def withdraw(context: JobContext, state: PullState, *dismissals: Dismissal) -> None:
    """Takes findings out of the verdict for good, here and wherever their files are changed in just the same way."""
    state.add_dismissals(dismissals)
    apply_decision(context, state)
    files = filter(None, {(state.history.files or {}).get(each.finding.path) for each in dismissals})
    for number in {number for file in files for number in context.store.pulls_with_open_findings(file)} - {
        context.number
    }:
        context.enqueue(Reconsider(), number)


def _finding_under_discussion(context: JobContext, first_comment: int | None) -> str:
    """A comment that someone else has edited could show one finding and name another."""
    if first_comment is None:
        return ""
    threads = Posted.read(context.repo.conversation(context.number)).threads
    return next((key for key, t in threads.items() if t.comment.id == first_comment and not t.comment.tampered), "")


DISMISS = Command(
    "dismiss",
    text("Takes a finding out of the verdict for good. In a reply to the finding, it needs no id."),
    Access.OTHER_WRITER,
    dismiss,
    arguments="[id] [reason]",
)


def approve(context: JobContext, task: RunCommand) -> ReplyLines:
    """It covers the change whose verdict the person saw, so a push that slips in just before it gains nothing."""
    state, message = context.load(), task.message
    seen = state.looked_at(message.commit, message.at)
    if seen is None:
        return [text("There was no verdict to override yet. Wait for one, or comment `/review`.")]
    review = state.current.review if state.current else None
    covers_head = review is not None and review.facts.fingerprint == seen.fingerprint
    if review and covers_head and review.verdict.outcome == "approve" and not review.verdict.passed_by:
        return [text("There is nothing to override: this change has passed.")]
    state.overrides.setdefault(seen.fingerprint, Approval(by=message.by, fingerprint=seen.fingerprint, override=True))
    if covers_head:
        apply_decision(context, state)
        return []
    context.save(state)
    return [text("That approves commit {commit}, and the pull request has changed since.", commit=seen.commit[:7])]


APPROVE = Command(
    "approve", text("Overrides a hold or a request for changes, in your name."), Access.OTHER_WRITER, approve
)
