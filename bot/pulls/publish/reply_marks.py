"""What a reply of the bot's hides, by which it is posted once and its thread is picked up again."""

from collections.abc import Iterable, Iterator

from pydantic import BaseModel

from agents.retrieval.conventions import ProposedConvention
from bot.github import Comment, Conversation
from bot.render.marks import Mark, read_mark
from bot.tasks import Withdraw


class Answered(BaseModel, frozen=True):
    asks: bool = False
    """It puts a question to the author."""
    proposal: ProposedConvention | None = None
    """Kept here and nowhere else until a writer confirms it."""
    withdrawal: Withdraw | None = None


class ReplyMark(Mark, frozen=True):
    kind = "ReplyMark"
    delivery: str
    answer: Answered | None = None
    """Set for a turn of a conversation, as opposed to a command's fixed reply."""


def all_comments(conversation: Conversation) -> list[Comment]:
    return [*conversation.comments, *(comment for thread in conversation.threads for comment in thread.comments)]


def reply_to(delivery: str, conversation: Conversation) -> Comment | None:
    marks = ((comment, read_mark(comment.body, ReplyMark)) for comment in all_comments(conversation) if comment.mine)
    return next((comment for comment, mark in marks if mark and mark.delivery == delivery), None)


def answered(comment: Comment) -> Answered | None:
    """None if someone else has edited it: it could then show one proposal and hide another."""
    mark = read_mark(comment.body, ReplyMark) if comment.mine and not comment.tampered else None
    return mark.answer if mark else None


def proposals(comments: Iterable[Comment]) -> Iterator[ProposedConvention]:
    return (answer.proposal for answer in map(answered, comments) if answer and answer.proposal)
