"""The commands with which a person overrules a review: `/review approve` and `/review dismiss`."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, partial

from agents.types.finding import Finding
from agents.types.history import Dismissal, History
from agents.types.message import text
from bot.github import Comment, Conversation, PostedReview, Repo
from bot.pulls.authors import has_pushed_code
from bot.pulls.commands.command import Access, Command, ReplyLines, commands_in
from bot.pulls.context import JobContext
from bot.pulls.publish.checks import Check
from bot.pulls.publish.posted import Posted, published_verdicts, recover
from bot.pulls.publish.verdict import apply_decision, publish_verdict
from bot.render.marks import unmarked
from bot.store.pull_state import PublishedVerdict, PullState
from bot.tasks import ProposeConvention, Reconsider, RunCommand
from bot.types import WRITERS, Permission, Pull
from config import RepoConfig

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
    thread = task.message.thread
    in_thread = _thread_findings(context.repo.conversation(context.number)).get(thread) if thread else None
    dismissals = _dismissals(known, task.argument, in_thread, task.message.by)
    if not dismissals:
        return [
            text("That names no open finding. Reply to the finding's comment, or give its id: `/review dismiss ID`.")
        ]
    apply_dismissals(context, state, *dismissals)
    if dismissals[0].reason.strip():
        propose = ProposeConvention(message=task.message, finding=dismissals[0].finding.id)
        context.part("reflect").later(propose, PROPOSAL_DELAY_SECONDS)
    return [] if state.current else [text("Dismissed. It will be left out of the next review.")]


def _dismissals(known: Mapping[str, Finding], argument: str, in_thread: str | None, by: str) -> list[Dismissal]:
    """Return what a command dismisses: the finding that it names, and then others with the same cause."""
    word, *rest = argument.split(maxsplit=1) or [""]
    given_id = word.strip("`#:,.").lower()
    if given_id in known or FINDING_ID.fullmatch(given_id):  # a mistyped id must not dismiss the thread's own finding
        finding, reason = known.get(given_id), "".join(rest)
    else:
        finding, reason = known.get(in_thread or ""), argument
    if finding is None:
        return []
    same_cause = [finding, *(other for other in known.values() if other.same_as == finding.id)]
    return [Dismissal(finding=each, by=by, reason=reason[:MAX_REASON_LENGTH]) for each in same_cause]


def apply_dismissals(context: JobContext, state: PullState, *dismissals: Dismissal) -> None:
    """Remove findings from this verdict, and recheck other pull requests that change their files identically."""
    state.add_dismissals(dismissals)
    apply_decision(context, state)
    files = filter(None, {(state.history.files or {}).get(each.finding.path) for each in dismissals})
    pulls = {number for file in files for number in context.store.pulls_with_open_findings(file)}
    for number in pulls - {context.number}:
        context.enqueue(Reconsider(), number)


def _thread_findings(conversation: Conversation) -> dict[int, str]:
    """Return the id of the finding that opened each thread, by the id of its comment.

    A comment that someone else has edited does not count: it could show one finding and carry another's id.
    """
    threads = Posted.read(conversation).threads
    return {thread.comment.id: key for key, thread in threads.items() if not thread.comment.tampered}


DISMISS = Command(
    "dismiss",
    text("Takes a finding out of the verdict for good. In a reply to the finding, it needs no id."),
    Access.OTHER_WRITER,
    dismiss,
    arguments="[id] [reason]",
)


def approve(context: JobContext, task: RunCommand) -> ReplyLines:
    """Override the verdict that the person saw, from a comment or the check run's button.

    The override covers what that verdict showed, so it does not approve a push made just before it.
    """
    state, message = context.load(), task.message
    seen = state.verdict_seen(message.commit, message.at)
    if seen is None:
        return [text("There was no verdict to override yet. Wait for one, or comment `/review`.")]
    current = state.current or state.current_skip
    covers_head = current is not None and current.review.facts.fingerprint == seen.fingerprint
    if current and covers_head and current.review.verdict.outcome == "approve" and not current.review.verdict.passed_by:
        return [text("There is nothing to override: this change has passed.")]
    state.add_override(seen, by=message.by, reason=task.argument[:MAX_REASON_LENGTH], at=message.at)
    if covers_head:
        apply_decision(context, state)
        return []
    context.save(state)
    publish_verdict(context, state, Check(context, state))  # the push may have left alone what was overridden
    if current and current.review.verdict.passed_by:
        return []
    return [text("That approves commit {commit}, and the pull request has changed since.", commit=seen.commit[:7])]


APPROVE = Command(
    "approve",
    text("Overrides a hold or a request for changes, in your name."),
    Access.OTHER_WRITER,
    approve,
    arguments="[reason]",
)


def may_self_override(permission: Permission, config: RepoConfig) -> bool:
    """Whether an author with this permission may use `/review approve`, if they give a reason."""
    return config.verdict.self_override and permission in WRITERS


def replay_decisions(
    state: PullState, conversation: Conversation, pull: Pull, config: RepoConfig, repo: Repo
) -> History:
    """Rebuild the state from a pull request's comments, with each `/review dismiss` and `/review approve` in them.

    This is for a run with no database, such as an Action's. Nobody is answered.
    """
    posted, in_thread, permission = Posted.read(conversation), _thread_findings(conversation), cache(repo.permission)
    has_pushed = cache(partial(has_pushed_code, repo, pull.number))
    known = {finding.id: finding for finding in recover(state, posted).findings}
    for verdict in published_verdicts(conversation):
        state.add_published(verdict)
    for comment, thread in _peoples_comments(conversation):
        by, theirs = comment.author, partial(permission, comment.author)
        who = by == pull.author, theirs, partial(has_pushed, by)
        for name, argument in commands_in(comment.body):
            if name == DISMISS.name and DISMISS.access.allows(*who):
                state.add_dismissals(_dismissals(known, argument, in_thread.get(thread), by))
            elif name == APPROVE.name:
                allowed = APPROVE.access.allows(*who)
                allowed = allowed or (bool(argument) and may_self_override(theirs(), config))
                if allowed and (seen := _verdict_seen(state, comment)):
                    state.add_override(seen, by=by, reason=argument[:MAX_REASON_LENGTH], at=comment.at)
    return recover(state, posted)


def _verdict_seen(state: PullState, comment: Comment) -> PublishedVerdict | None:
    """Return the verdict that stood when a comment was written. For a review, only its own commit's counts."""
    if isinstance(comment, PostedReview):
        return state.verdict_seen(comment.commit or "", comment.at)
    return state.verdict_seen(None, comment.at)


def _peoples_comments(conversation: Conversation) -> Iterator[tuple[Comment, int]]:
    """Yield what people wrote and nobody else has edited, oldest first, each with the id of its thread or 0.

    With a person's token the bot posts under their name, so a comment with a mark is left out.
    """
    submitted = (review for review in conversation.reviews if review.state != "PENDING")
    posts = [(comment, 0) for comment in (*conversation.comments, *submitted)]
    posts += [(comment, thread.comments[0].id) for thread in conversation.threads for comment in thread.comments]
    for comment, thread in sorted(posts, key=lambda post: post[0].at):
        if not (comment.by_bot or comment.tampered) and unmarked(comment.body) == comment.body:
            yield comment, thread
