"""Publishes the App's verdict: applies people's decisions, posts the review, completes the check."""

import time
from functools import partial

from agents.types.message import Message, text
from bot.github import Conversation
from bot.github.webhooks import APPROVE_BUTTON
from bot.pulls.authors import is_colleague
from bot.pulls.context import JobContext
from bot.pulls.publish.checks import Check
from bot.pulls.publish.posted import Posted, human_approvals
from bot.pulls.publish.publisher import Publisher, dismiss_review, explain_approval, fetch_if_unchanged, warn_in_summary
from bot.pulls.triage import SkipReview
from bot.render.markdown import MarkdownTranslator
from bot.render.summary import check_notice, check_output, how_to_pass_unreviewed
from bot.store.pull_state import PullChanged, PullState, Stage, StoredReview
from bot.tasks import Reconsider, ReviewPull
from bot.types import MAINTAINERS, CheckButton, Pull


def publish_verdict(context: JobContext, state: PullState, check: Check) -> None:
    """Publishes the review of the head, if there is one. Posts nothing if GitHub already shows this verdict."""
    reviewed, began = state.current, time.time()
    if reviewed is None:
        _reconsider_skip(context, state, check)
        return
    try:
        conversation = fetch_if_unchanged(context.repo, context.number, reviewed)
        changed = _recompute_verdict(context, state, reviewed, conversation)
        context.control.checkpoint()
        explain_approval(context.repo, context.number, state, reviewed, conversation)
        if state.stage is Stage.SETTLED:
            if changed:
                state.mark_unpublished()
            context.save(state)
            if not changed:
                return
        publisher = Publisher(
            context.repo,
            context.number,
            state,
            reviewed,
            Posted.read(conversation),
            checkpoint=context.control.checkpoint,
            remarks=check.remarks,
            retrying=context.job.attempt > 1,
        )
        publisher.publish()
    except PullChanged:
        abandon_review(context, check)
        return
    state.add_published(state.verdict_on(reviewed, began))

    review, config = reviewed.review, reviewed.config
    if config.verdict.mode == "silent":
        check.complete("neutral", check_notice(review.language, text("Silent mode: the result is on the dashboard")))
        return
    conclusion = review.verdict.conclusion if config.verdict.can_fail else "neutral"
    buttons = [_approve_button(review.language)] if conclusion in ("failure", "action_required") else []
    check.complete(conclusion, check_output(review, config, publisher.links, publisher.progress), buttons)


def publish_skip(
    context: JobContext, state: PullState, check: Check, pull: Pull, skip: SkipReview, conversation: Conversation
) -> None:
    """Shows that the head was not reviewed, and why."""
    check.move_to(pull)
    state.set_skip_reason(skip.reason)
    if state.current:  # this same change has a verdict, which a label or a pause does not undo
        publish_verdict(context, state, check)
        return
    remarks = _retract_old_verdict(context, state, skip.reason, Posted.read(conversation))
    reason = next(iter(remarks), skip.reason)
    if skip.conclusion is None:
        check.cancel(settled=True)
    elif skip.held:
        state.set_skipped(skip.held)
        _recompute_verdict(context, state, skip.held, conversation)
        _complete_held_skip(context, state, check, skip.held, conversation, reason)
    else:
        body = text("{reason} Comment `/review` to have this commit reviewed.", reason=reason)
        check.complete(skip.conclusion, check_notice(state.language, _not_reviewed(skip.reason), body))


def _reconsider_skip(context: JobContext, state: PullState, check: Check) -> None:
    """Updates the check of a skipped change if a person has approved it, or taken that back."""
    if not (skipped := state.current_skip):
        return
    try:
        conversation = fetch_if_unchanged(context.repo, context.number, skipped)
    except PullChanged:
        abandon_review(context, check)
        return
    if _recompute_verdict(context, state, skipped, conversation):
        state.mark_unpublished()
    context.save(state)
    if state.stage is not Stage.SETTLED:
        _complete_held_skip(context, state, check, skipped, conversation)


def _complete_held_skip(
    context: JobContext,
    state: PullState,
    check: Check,
    skipped: StoredReview,
    conversation: Conversation,
    remark: Message | None = None,
) -> None:
    """Completes the check of a skipped change, which passes only if a person approves it."""
    review, standing = skipped.review, Posted.read(conversation).standing
    state.add_published(state.verdict_on(skipped, time.time()))
    if review.verdict.outcome != "approve":
        reason = review.coverage.unreviewed[0].cause
        output = check_notice(state.language, _not_reviewed(reason), how_to_pass_unreviewed(review, remark or reason))
        check.complete("action_required", output, [_approve_button(state.language)])
        return
    title = text("Not reviewed, and approved by {person}", person=review.verdict.passed_by or "")
    reasons = [*review.verdict.reasons]
    if standing and standing.state == "CHANGES_REQUESTED":
        context.control.checkpoint()
        reasons += dismiss_review(context.repo, context.number, standing, title, state.language)
    check.complete("success", check_notice(state.language, title, *reasons))


def _not_reviewed(reason: Message) -> Message:
    return text("Not reviewed: {reason}", reason=reason)


def reconsider_pull(context: JobContext, _: Reconsider) -> None:
    """Handles a `Reconsider` job: publishes again if someone's approval or dismissal has changed the verdict."""
    state = context.load()
    publish_verdict(context, state, Check(context, state))


def apply_decision(context: JobContext, state: PullState) -> None:
    """Saves a command's change to the state, and publishes. If the head has no review, it applies to the next one."""
    if state.current or state.current_skip:
        state.mark_unpublished()
    context.save(state)
    publish_verdict(context, state, Check(context, state))


def abandon_review(context: JobContext, check: Check) -> None:
    """Cancels the check of a pull request that has changed, and queues another look at it.

    The change brings its own webhook, but that job may run while GitHub's API still shows the old head.
    """
    check.cancel(settled=False)
    context.later(ReviewPull(trigger="pushed"), context.pause)


def adopt_dismissals(context: JobContext, state: PullState, files: list[str], author: str) -> None:
    """Copies dismissals from pull requests that change these files in the same way, as stacked ones do.

    Skips those made by this one's author, unless they are a maintainer. Skips findings withdrawn on appeal too,
    because the code that disproved them may not be in this pull request.
    """
    shared = (state.with_local_finding(each) for each in context.store.dismissals_in(files) if not each.proof)
    new = [each for each in shared if each.finding.id not in state.dismissals or each.by != author]
    may_clear_own = any(each.by == author for each in new) and context.repo.permission(author) in MAINTAINERS
    state.add_dismissals(each for each in new if each.by != author or may_clear_own)


def _recompute_verdict(
    context: JobContext, state: PullState, reviewed: StoredReview, conversation: Conversation
) -> bool:
    """Applies the approvals and dismissals that are in force now. Returns whether that changed the review."""
    before = reviewed.review
    counts = partial(is_colleague, context.repo, context.number)
    state.set_human_approvals(human_approvals(conversation, state, reviewed, counts))
    files = [before.files.get(finding.path, "") for finding in before.findings]
    adopt_dismissals(context, state, files, reviewed.author)
    return state.reconsider(reviewed)


def _retract_old_verdict(context: JobContext, state: PullState, reason: Message, posted: Posted) -> list[Message]:
    """Warns in the summary and dismisses the bot's approval, so that an old pass does not seem to cover the head."""
    why = text("Commit {commit} was not reviewed. {reason}", commit=state.head[:7], reason=reason)
    context.control.checkpoint()
    warn_in_summary(context.repo, posted, why, state.language)
    if not posted.standing or posted.standing.state != "APPROVED":
        return []
    return dismiss_review(context.repo, context.number, posted.standing, why, state.language)


def _approve_button(language: str) -> CheckButton:
    translator = MarkdownTranslator(language)
    label = translator.plain(text("Approve anyway"), 20)
    hint = translator.plain(text("Override this verdict, in your name"), 40)
    return CheckButton(APPROVE_BUTTON, label, hint)
