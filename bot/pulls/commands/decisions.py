"""The commands with which a person overrules a review: `/review approve` and `/review dismiss`."""

import re

from agents.types.history import Dismissal
from agents.types.message import text
from bot.pulls.commands.command import Access, Command, ReplyLines
from bot.pulls.context import JobContext
from bot.pulls.publish.posted import Posted
from bot.pulls.publish.verdict import apply_decision
from bot.store.pull_state import PullState
from bot.tasks import ProposeConvention, Reconsider, RunCommand

FINDING_ID = re.compile(r"(?=.*\d)[0-9a-f]{6}")
MAX_REASON_LENGTH = 500
PROPOSAL_DELAY_SECONDS = 120
"""The wait before proposing a convention, so that the person can finish or state one themselves."""


def dismiss(context: JobContext, task: RunCommand) -> ReplyLines:
    """Dismiss the finding with the given id, or the one whose thread this is, and others with the same cause."""
    state = context.load()
    if state.last is None:
        return [text("No review of this pull request is on record. Comment `/review` first.")]
    known = {finding.id: finding for finding in state.last.review.facts.findings}
    word, *rest = task.argument.split(maxsplit=1) or [""]
    given_id = word.strip("`#:,.").lower()
    if given_id in known or FINDING_ID.fullmatch(given_id):  # a mistyped id must not dismiss the thread's own finding
        finding, reason = known.get(given_id), "".join(rest)
    else:
        finding, reason = known.get(_thread_finding_id(context, task.message.thread)), task.argument
    if finding is None:
        return [
            text("That names no open finding. Reply to the finding's comment, or give its id: `/review dismiss ID`.")
        ]
    same_cause = [finding, *(other for other in known.values() if other.same_as == finding.id)]
    dismissals = [Dismissal(finding=f, by=task.message.by, reason=reason[:MAX_REASON_LENGTH]) for f in same_cause]
    apply_dismissals(context, state, *dismissals)
    if reason.strip():
        propose = ProposeConvention(message=task.message, finding=finding.id)
        context.part("reflect").later(propose, PROPOSAL_DELAY_SECONDS)
    return [] if state.current else [text("Dismissed. It will be left out of the next review.")]


def apply_dismissals(context: JobContext, state: PullState, *dismissals: Dismissal) -> None:
    """Remove findings from this verdict, and recheck other pull requests that change their files identically."""
    state.add_dismissals(dismissals)
    apply_decision(context, state)
    files = filter(None, {(state.history.files or {}).get(each.finding.path) for each in dismissals})
    pulls = {number for file in files for number in context.store.pulls_with_open_findings(file)}
    for number in pulls - {context.number}:
        context.enqueue(Reconsider(), number)


def _thread_finding_id(context: JobContext, first_comment: int | None) -> str:
    """Return the id of the finding that opened a thread, or "" if there is none.

    A comment that someone else has edited does not count: it could show one finding and carry another's id.
    """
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
    """Override the verdict that the person saw, from a comment or the check run's button.

    The override covers only that version of the change, so it does not approve a push made just before it.
    """
    state, message = context.load(), task.message
    seen = state.looked_at(message.commit, message.at)
    if seen is None:
        return [text("There was no verdict to override yet. Wait for one, or comment `/review`.")]
    review = state.current.review if state.current else None
    covers_head = review is not None and review.facts.fingerprint == seen.fingerprint
    if review and covers_head and review.verdict.outcome == "approve" and not review.verdict.passed_by:
        return [text("There is nothing to override: this change has passed.")]
    state.add_override(message.by, seen.fingerprint)
    if covers_head:
        apply_decision(context, state)
        return []
    context.save(state)
    return [text("That approves commit {commit}, and the pull request has changed since.", commit=seen.commit[:7])]


APPROVE = Command(
    "approve", text("Overrides a hold or a request for changes, in your name."), Access.OTHER_WRITER, approve
)
