"""Reads what is on a pull request already: the bot's posts, found by their marks, and people's approvals."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import Field

from agents.types.finding import Finding
from agents.types.history import Approval, ApprovalScope, History
from agents.types.replace import replace
from bot.github import Comment, Conversation, PostedReview, Thread
from bot.render.marks import CommentMark, FindingMark, abridged, read_mark
from bot.store.pull_state import PublishedVerdict, PullState, StoredReview

MAX_MARKS_IN_SUMMARY = 30
WORKFLOW_ACCOUNT = "github-actions[bot]"


class ReviewMark(CommentMark, frozen=True, validate_by_name=True, serialize_by_alias=True):
    kind = "ReviewMark"
    action: Annotated[str, Field(alias="stance")]
    """The intended `ReviewAction`. Another review is posted only if that changes, or to carry new comments."""
    refused: bool = False
    """GitHub accepted it only as a comment."""
    unplaced: tuple[str, ...] = ()
    """The findings whose comments GitHub refused, which the summary shows in full."""
    fingerprint: str = ""
    scope: ApprovalScope | None = None
    """With `fingerprint`, what an approval of this verdict covers. Only a run with no database needs them."""


class ApprovalExplainedMark(CommentMark, frozen=True):
    kind = "ApprovalExplainedMark"


class PusherExplainedMark(CommentMark, frozen=True):
    kind = "PusherExplainedMark"


class SummaryMark(CommentMark, frozen=True):
    kind = "SummaryMark"
    findings: tuple[FindingMark, ...] = ()
    """The findings that have no comment of their own to carry their mark."""


@dataclass(frozen=True)
class FindingThread:
    thread: Thread
    mark: FindingMark

    @property
    def comment(self) -> Comment:
        return self.thread.comments[0]


@dataclass(frozen=True)
class Posted:
    summary: Comment | None
    threads: dict[str, FindingThread]
    """By the finding's id."""
    reviews: tuple[ReviewMark, ...]
    standing: PostedReview | None
    """The approval or request for changes that is in force."""
    pending: tuple[PostedReview, ...]
    foreign: PostedReview | None = None
    """One in force that someone else posted from the same account. A verdict of ours would replace it."""

    @classmethod
    def read(cls, conversation: Conversation) -> Self:
        """Finds the bot's posts.

        With a token, the account is shared with its owner or with other workflows. Their reviews have no mark.
        """
        summaries = (c for c in conversation.comments if c.mine and read_mark(c.body, SummaryMark))
        opened = ((t, read_mark(t.comments[0].body, FindingMark)) for t in conversation.threads if t.comments[0].mine)
        mine = [review for review in conversation.reviews if review.mine and _is_ours(review, conversation.shared)]
        marks = (read_mark(review.body, ReviewMark) for review in mine if review.state != "PENDING")
        return cls(
            summary=next(summaries, None),
            threads={mark.finding.id: FindingThread(thread, mark) for thread, mark in opened if mark},
            reviews=tuple(filter(None, marks)),
            standing=conversation.standing if conversation.standing in mine else None,
            pending=tuple(review for review in mine if review.state == "PENDING"),
            foreign=conversation.standing if conversation.standing not in mine else None,
        )

    @property
    def finding_ids(self) -> set[str]:
        """The findings that a review has posted, or tried to post."""
        return {*self.threads, *(finding for mark in self.reviews for finding in mark.unplaced)}

    def has_explained_refusal_of(self, action: str) -> bool:
        return bool(self.reviews) and self.reviews[-1].refused and self.reviews[-1].action == action

    def trusted_marks(self) -> Iterator[FindingMark]:
        """Yields the marks that nobody else has edited."""
        marks = [(thread.mark, thread.comment) for thread in self.threads.values()]
        if self.summary and (summary := read_mark(self.summary.body, SummaryMark)):
            marks = [*((mark, self.summary) for mark in summary.findings), *marks]
        return (_without_doubtful_dismissal(mark, comment) for mark, comment in marks if not comment.tampered)


def recover(state: PullState, posted: Posted) -> History:
    """Returns the history, adding what comments show and the state lacks, as after the loss of a database."""
    known = {finding.id for finding in state.history.findings} | state.fixes.keys()
    lost: dict[str, Finding] = {}
    for mark in posted.trusted_marks():
        key = mark.finding.id
        if mark.state == "dismissed":
            state.add_dismissals([mark.dismissal])
        elif mark.state == "fixed" and key not in known:
            state.add_fix(mark.finding, commit=mark.by)
        elif key not in known and key not in state.dismissals:
            lost[key] = mark.finding
    return replace(state.history, findings=(*state.history.findings, *lost.values()))


def summary_mark(state: PullState, threaded: frozenset[str]) -> SummaryMark:
    """Builds the summary's mark, which records the findings that have no thread."""
    marks = [FindingMark.of(dismissal) for dismissal in state.dismissals.values()]
    marks += [FindingMark(finding=finding) for finding in state.history.findings]
    unthreaded = [mark for mark in marks if mark.finding.id not in threaded][:MAX_MARKS_IN_SUMMARY]
    brief = (replace(mark, finding=abridged(mark.finding, detail=0, quote=300)) for mark in unthreaded)
    return SummaryMark(findings=tuple(brief))


def _is_ours(review: PostedReview, shared: bool) -> bool:
    """Whether the bot posted a review. On a shared account, only the mark shows that.

    An edited approval counts as the bot's too. Otherwise, removing its mark would keep it in force.
    """
    edited_approval = review.by_bot and review.tampered and review.state == "APPROVED"
    return not shared or edited_approval or read_mark(review.body, ReviewMark) is not None


def _without_doubtful_dismissal(mark: FindingMark, comment: Comment) -> FindingMark:
    """Reads a dismissal under the workflows' account as an open finding.

    It could be forged by making another workflow repeat some text. There, only the person's own comment counts.
    """
    is_doubtful = mark.state == "dismissed" and comment.author == WORKFLOW_ACCOUNT
    return FindingMark(finding=mark.finding) if is_doubtful else mark


def published_verdicts(conversation: Conversation) -> Iterator[PublishedVerdict]:
    """Yields the verdicts that the bot's reviews record, oldest first. GitHub vouches for each commit and time."""
    for review in conversation.reviews:
        is_ours = review.mine and not review.tampered and review.state != "PENDING"
        if is_ours and (mark := read_mark(review.body, ReviewMark)) and mark.fingerprint:
            commit = review.commit or ""
            yield PublishedVerdict(commit=commit, fingerprint=mark.fingerprint, at=review.at, scope=mark.scope)


def human_approvals(
    conversation: Conversation, state: PullState, reviewed: StoredReview, is_colleague: Callable[[str], bool]
) -> dict[int, Approval | None]:
    """Returns people's approvals that are in force, by review id.

    Each is tied to a change when it is first seen, so it does not cover what a later change of base brings in. A run
    with no database remembers none, so it ties each to the verdict that was showing when it was given.
    """
    verdicts = {verdict.commit: verdict for verdict in (*state.published, state.verdict_on(reviewed))}
    found = {}
    for review in _approving(conversation, reviewed.author):
        if review.id in state.human_approvals:
            found[review.id] = state.human_approvals[review.id]
        elif review.commit and review.commit in verdicts:
            seen = state.verdict_seen(review.commit, review.at) if conversation.shared else None
            approval = (seen or verdicts[review.commit]).approval(review.author)
            found[review.id] = approval if is_colleague(review.author) else None
        if found.get(review.id) and (changed := _base_change_after(review, conversation, state)):
            before = state.verdict_seen(review.commit, changed)
            found[review.id] = before.approval(review.author) if before else None
    return found


def _base_change_after(review: PostedReview, conversation: Conversation, state: PullState) -> float | None:
    """Returns when the base next changed, for an approval that came before its commit had a verdict, as on a draft."""
    rounding = 0 if conversation.shared else 1  # GitHub's times are whole seconds, and the App's own are not
    if state.verdict_seen(review.commit, review.at + rounding):
        return None
    return min((at for at in conversation.base_changes() if at > review.at), default=None)


def _approving(conversation: Conversation, author: str) -> list[PostedReview]:
    """Returns other people's approvals. As on GitHub, only each person's last verdict counts."""
    verdicts = (review for review in conversation.reviews if review.state not in ("COMMENTED", "PENDING"))
    latest = {review.author: review for review in verdicts if not review.mine and not review.by_bot}
    return [review for person, review in latest.items() if person != author and review.state == "APPROVED"]
