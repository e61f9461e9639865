"""What the bot has already posted on a pull request, known by the marks in its own comments. Pure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import Field

from agents.types.finding import Finding
from agents.types.history import Approval, History
from bot.github import Comment, Conversation, PostedReview, Thread
from bot.render.marks import FindingMark, Mark, abridged, read_mark
from bot.store.pull_state import PullState, StoredReview
from bot.types import Permission

MARKED_IN_SUMMARY = 30
WORKFLOW_ACCOUNT = "github-actions[bot]"


class ReviewMark(Mark, frozen=True, validate_by_name=True, serialize_by_alias=True):
    kind = "ReviewMark"
    action: Annotated[str, Field(alias="stance")]
    """What the review was meant to say. Another is posted only if that changes, or to carry new comments."""
    refused: bool = False
    """GitHub would take it only as a comment."""
    unplaced: tuple[str, ...] = ()
    """The findings whose comments GitHub refused, which the summary shows in full."""


class SummaryMark(Mark, frozen=True):
    kind = "SummaryMark"
    findings: tuple[FindingMark, ...] = ()
    """Those that have no comment to carry a mark of their own."""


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
    """One in force that someone else posted from our account. GitHub would let a verdict of ours replace it."""

    @classmethod
    def read(cls, conversation: Conversation) -> Self:
        """With a token, its owner's reviews and other workflows' are `mine` too. With no mark, they are left alone."""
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
    def told(self) -> set[str]:
        """The findings that a review has carried, or tried to."""
        return {*self.threads, *(finding for mark in self.reviews for finding in mark.unplaced)}

    def has_explained_refusal_of(self, action: str) -> bool:
        return bool(self.reviews) and self.reviews[-1].refused and self.reviews[-1].action == action

    def trusted_marks(self) -> Iterator[FindingMark]:
        """The marks that nobody else can have written."""
        if self.summary and (summary := read_mark(self.summary.body, SummaryMark)):
            yield from (mark for mark in summary.findings if _is_trusted(mark, self.summary))
        yield from (thread.mark for thread in self.threads.values() if _is_trusted(thread.mark, thread.comment))


def recover(state: PullState, posted: Posted) -> History:
    """The record's history, with what GitHub shows and the database lacks: lost, restored, or never there."""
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
    marks = [FindingMark.of(dismissal) for dismissal in state.dismissals.values()]
    marks += [FindingMark(finding=finding) for finding in state.history.findings]
    unthreaded = [mark for mark in marks if mark.finding.id not in threaded][:MARKED_IN_SUMMARY]
    brief = (mark.model_copy(update={"finding": abridged(mark.finding, detail=0, quote=300)}) for mark in unthreaded)
    return SummaryMark(findings=tuple(brief))


def _is_ours(review: PostedReview, shared: bool) -> bool:
    """On a shared account only the mark tells. Editing the mark out of a bot's approval must not keep it in force."""
    edited_approval = review.by_bot and review.tampered and review.state == "APPROVED"
    return not shared or edited_approval or read_mark(review.body, ReviewMark) is not None


def _is_trusted(mark: FindingMark, comment: Comment) -> bool:
    """A dismissal can be forged by editing our comment, or by getting another workflow to repeat some text.

    A workflow hears no commands, so no dismissal under its account is real.
    """
    return not comment.tampered and not (mark.state == "dismissed" and comment.author == WORKFLOW_ACCOUNT)


WRITERS = ("admin", "write")


def human_approvals(
    conversation: Conversation, state: PullState, reviewed: StoredReview, permission: Callable[[str], Permission]
) -> dict[int, Approval | None]:
    """Those in force now. Each is tied when it is first seen, so a later change of base cannot stretch it."""
    fingerprints = {verdict.commit: verdict.fingerprint for verdict in state.published}
    fingerprints[reviewed.head] = reviewed.review.facts.fingerprint
    found = {}
    for review in _approving(conversation, reviewed.author):
        if review.id in state.human_approvals:
            found[review.id] = state.human_approvals[review.id]
        elif review.commit in fingerprints:
            approval = Approval(by=review.author, fingerprint=fingerprints[review.commit])
            found[review.id] = approval if permission(review.author) in WRITERS else None
    return found


def _approving(conversation: Conversation, author: str) -> list[PostedReview]:
    """As for GitHub, a person's last verdict is the one that counts, and a comment is none."""
    verdicts = (review for review in conversation.reviews if review.state not in ("COMMENTED", "PENDING"))
    latest = {review.author: review for review in verdicts if not review.mine and not review.by_bot}
    return [review for person, review in latest.items() if person != author and review.state == "APPROVED"]
