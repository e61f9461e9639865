"""`/review approve`, and the button on the check run."""

from agents.types.history import Approval
from agents.types.message import text
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.context import JobContext
from bot.pulls.publish.verdict import apply_decision
from bot.tasks import RunCommand


def approve(context: JobContext, order: RunCommand) -> Answer:
    """It covers the change whose verdict the person saw, so a push that slips in just before it gains nothing."""
    state, message = context.load(), order.message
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
