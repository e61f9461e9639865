"""The end of every job that has a verdict to show: apply people's decisions, publish, complete the check."""

import time

from agents import reconsider
from agents.types.message import text
from bot.github.webhooks import APPROVE_BUTTON
from bot.pulls.context import JobContext
from bot.pulls.publish.checks import Check
from bot.pulls.publish.posted import Posted, human_approvals
from bot.pulls.publish.publisher import Publisher, conclusion_of, fetch_if_unchanged
from bot.render.markdown import MarkdownTranslator
from bot.render.summary import check_output
from bot.store.pull_state import PullChanged, PullState, StoredReview
from bot.tasks import Reconsider, ReviewPull
from bot.types import CheckButton


def reconsider_pull(context: JobContext, _: Reconsider) -> None:
    state = context.load()
    publish_verdict(context, state, Check(context, state))


def apply_decision(context: JobContext, state: PullState) -> None:
    """For a command that changed the record. Without a review of the head, the decision waits for the next one."""
    state.settled = state.settled and not state.current
    context.save(state)
    publish_verdict(context, state, Check(context, state))


def publish_verdict(context: JobContext, state: PullState, check: Check) -> None:
    """Writes nothing if the pull request shows this verdict already."""
    if state.current:
        try:
            _conclude(context, state, state.current, check)
        except PullChanged:
            abandon_review(context, check)


def abandon_review(context: JobContext, check: Check) -> None:
    """The event that overtook this job brings its own. But GitHub's answers can lag, so one more looks in later."""
    check.cancel(settled=False)
    context.later(ReviewPull(trigger="pushed"), context.pause)


def adopt_dismissals(context: JobContext, state: PullState, files: list[str], author: str) -> None:
    """Stacked pull requests share dismissals. Only an admin clears their own by way of another's.

    A withdrawal is not shared, since the code that it rests on may not be.
    """
    shared = (state.in_own_terms(each) for each in context.store.dismissals_in(files) if not each.proof)
    new = [each for each in shared if each.finding.id not in state.dismissals or each.by != author]
    may_clear_own = any(each.by == author for each in new) and context.repo.permission(author) == "admin"
    state.add_dismissals(each for each in new if each.by != author or may_clear_own)


def _conclude(context: JobContext, state: PullState, reviewed: StoredReview, check: Check) -> None:
    before, began = reviewed.review, time.time()
    conversation = fetch_if_unchanged(context.repo, context.number, reviewed)
    state.human_approvals = human_approvals(conversation, state, reviewed, context.repo.permission)
    adopt_dismissals(
        context, state, [before.files.get(finding.path, "") for finding in before.findings], reviewed.author
    )
    review = reviewed.review = reconsider(before, reviewed.config, state.history)
    if state.settled:
        state.settled = review == before
        context.save(state)
        if state.settled:
            return

    posted, checkpoint, retrying = Posted.read(conversation), context.control.checkpoint, context.job.attempt > 1
    publisher = Publisher(context.repo, context.number, state, reviewed, posted, checkpoint, check.remarks, retrying)
    publisher.publish()
    state.add_shown(reviewed, began)

    conclusion = conclusion_of(review, reviewed.config.verdict.mode)
    buttons = [_approve_button(review.language)] if conclusion in ("failure", "action_required") else []
    check.complete(conclusion, check_output(review, reviewed.config, publisher.links, publisher.round), buttons)


def _approve_button(language: str) -> CheckButton:
    translator = MarkdownTranslator(language)
    label, hint = (
        translator.plain(text("Approve anyway"), 20),
        translator.plain(text("Override this verdict, in your name"), 40),
    )
    return CheckButton(APPROVE_BUTTON, label, hint)
