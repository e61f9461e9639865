"""Posts the bot's replies to comments, within rate limits.

Each reply has a mark, by which it is posted only once and its conversation is read again later.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from pydantic import BaseModel

from agents.retrieval.conventions import ProposedConvention
from agents.types.change import digest
from agents.types.message import Message, is_chinese, text
from bot.github import Comment, Conversation
from bot.pulls.context import JobContext
from bot.render.markdown import MarkdownTranslator
from bot.render.marks import CommentMark, marked, read_mark
from bot.tasks import UserMessage, Withdraw
from bot.types import PERMANENT_ERRORS, GitHubError

log = logging.getLogger(__name__)

WINDOW_SECONDS = 600
MAX_NOTICES_PER_PERSON = 3
MAX_COMMENTS_PER_PERSON = 40
NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|@\S+|^>[^\n]*|^ */review(?: +[a-z]+)?", re.DOTALL | re.MULTILINE | re.I)
TOO_MANY = text("That is too many requests. Try again in ten minutes.")
NO_MODEL = text("That takes a model, and none is configured. The operator can set one up.")


class Answered(BaseModel, frozen=True):
    asks: bool = False
    """It puts a question to the author."""
    proposal: ProposedConvention | None = None
    """Kept here and nowhere else until someone with write access confirms it."""
    withdrawal: Withdraw | None = None


class ReplyMark(CommentMark, frozen=True):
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
    """Reads a reply's mark. None if someone else has edited it: it could then show one proposal and hide another."""
    mark = read_mark(comment.body, ReplyMark) if comment.mine and not comment.tampered else None
    return mark.answer if mark else None


def proposals(comments: Iterable[Comment]) -> Iterator[ProposedConvention]:
    return (answer.proposal for answer in map(answered, comments) if answer and answer.proposal)


def within_limit(context: JobContext, key: str, limit: int) -> bool:
    """Count this delivery under `key`. Return whether it is among the repository's first `limit` in ten minutes."""
    return context.store.allow(key, context.job.delivery, limit=limit, seconds=WINDOW_SECONDS)


def acknowledge(context: JobContext, message: UserMessage) -> None:
    """React to the comment with 👀."""
    if message.comment and not context.is_silent:
        context.control.checkpoint()
        with suppress(GitHubError):  # a failed reaction must not stop the command
            context.repo.react(message.comment, "eyes", inline=message.thread is not None)


def post_notice(context: JobContext, message: UserMessage, lines: Sequence[Message]) -> None:
    """Reply with fixed wording, unless this person recently got the same notice or too many others."""
    if not lines or context.is_silent:
        return
    body = "\n".join(map(translator_for(context, message.body).say, lines))
    person = f"{context.number}:{message.by}"
    is_new = within_limit(context, f"answer:{person}:{digest(body)}", 1)
    if is_new and within_limit(context, f"answers:{person}", MAX_NOTICES_PER_PERSON):
        post_reply(context, message, body)


def translator_for(context: JobContext, words: str) -> MarkdownTranslator:
    """Choose the language of a reply from the person's words.

    Commands, code and ids do not show a language. If there is nothing else, use the repository's language.
    """
    prose = NOT_PROSE.sub(" ", words)
    if is_chinese(prose):
        return MarkdownTranslator("zh")
    return MarkdownTranslator("en" if len(prose.split()) > 1 else context.load().language)


def post_reply(context: JobContext, message: UserMessage, markdown: str, answered: Answered | None = None) -> None:
    """Reply where the person commented, unless an earlier attempt at this delivery already posted a reply."""
    mark = ReplyMark(delivery=context.job.delivery, answer=answered)
    if reply_to(mark.delivery, context.repo.conversation(context.number)):
        return
    context.control.checkpoint()
    try:
        if message.thread is None:
            context.repo.comment(context.number, marked(markdown, mark))
        else:
            context.repo.reply(context.number, message.thread, marked(markdown, mark))
    except PERMANENT_ERRORS as error:  # the conversation is locked, or the thread is gone
        log.warning("A reply could not be posted: %s", error)
