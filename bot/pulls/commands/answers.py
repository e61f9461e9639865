"""Replies to people: where they spoke, once, and never in a flood."""

import logging
import re
from contextlib import suppress

from agents.types.change import digest
from agents.types.message import Message, is_chinese, text
from bot.pulls.commands.command import ReplyLines
from bot.pulls.context import JobContext
from bot.pulls.publish.publisher import PERMANENT_ERRORS
from bot.pulls.publish.reply_marks import Answered, ReplyMark, reply_to
from bot.render.markdown import MarkdownTranslator
from bot.render.marks import marked
from bot.tasks import UserMessage
from bot.types import GitHubError

log = logging.getLogger(__name__)

WINDOW_SECONDS = 600
ANSWERS_TO_A_PERSON = 3
MAX_COMMENTS_PER_PERSON = 40
NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|@\S+|^>[^\n]*|^ */review(?: +[a-z]+)?", re.DOTALL | re.MULTILINE | re.I)
TOO_MANY = text("That is too many requests. Try again in ten minutes.")
NO_MODEL = text("That takes a model, and none is configured. The operator can set one up.")


def within_limit(context: JobContext, allowance: str, limit: int) -> bool:
    """Whether this delivery is among the first `limit` in the repository to use the allowance in ten minutes."""
    return context.store.allow(allowance, context.job.delivery, limit=limit, seconds=WINDOW_SECONDS)


def acknowledge(context: JobContext, message: UserMessage) -> None:
    if message.comment:
        context.control.checkpoint()
        with suppress(GitHubError):  # the command matters more than its reaction
            context.repo.react(message.comment, "eyes", inline=message.thread is not None)


def post_notice(context: JobContext, message: UserMessage, lines: ReplyLines) -> None:
    """In the bot's fixed wording, which a person is not told twice in a row."""
    if not lines:
        return
    body, person = "\n".join(map(translator_for(context, message.body).say, lines)), f"{context.number}:{message.by}"
    if within_limit(context, f"answer:{person}:{digest(body)}", 1) and within_limit(
        context, f"answers:{person}", ANSWERS_TO_A_PERSON
    ):
        post_reply(context, message, body)


def translator_for(context: JobContext, words: str) -> MarkdownTranslator:
    """A command, code and an id say nothing about a person's language, so with only those it is the repository's."""
    prose = NOT_PROSE.sub(" ", words)
    if is_chinese(prose):
        return MarkdownTranslator("zh")
    return MarkdownTranslator("en" if len(prose.split()) > 1 else context.load().language)


def tell(context: JobContext, message: UserMessage, words: str, sentence: Message) -> None:
    """`words` are the person's own. Unlike a refusal, this is said to each of their messages."""
    post_reply(context, message, translator_for(context, words).say(sentence))


def post_reply(context: JobContext, message: UserMessage, markdown: str, turn: Answered | None = None) -> None:
    """Once for a delivery, even if an earlier try ended in an error after GitHub had taken it."""
    mark = ReplyMark(delivery=context.job.delivery, answer=turn)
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
