"""People's own approving reviews, each tied to the change that its commit showed."""

from collections.abc import Callable

from agents.types.history import Approval
from bot.github import Conversation, PostedReview
from bot.store.pull_state import PullState, StoredReview
from bot.types import Permission

WRITERS = ("admin", "write")


def human_approvals(
    conversation: Conversation, state: PullState, reviewed: StoredReview, permission: Callable[[str], Permission]
) -> dict[int, Approval | None]:
    """Those in force now. Each is tied when it is first seen, so a later change of base cannot stretch it."""
    fingerprints = {shown.commit: shown.fingerprint for shown in state.shown}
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
