"""Posts the bot's replies to comments, within rate limits."""

import logging
import re
from contextlib import suppress

from agents.types.change import digest
from agents.types.message import is_chinese, text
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
MAX_NOTICES_PER_PERSON = 3
MAX_COMMENTS_PER_PERSON = 40
NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|@\S+|^>[^\n]*|^ */review(?: +[a-z]+)?", re.DOTALL | re.MULTILINE | re.I)
TOO_MANY = text("That is too many requests. Try again in ten minutes.")
NO_MODEL = text("That takes a model, and none is configured. The operator can set one up.")


def within_limit(context: JobContext, key: str, limit: int) -> bool:
    """Count this delivery under `key`. Return whether it is among the repository's first `limit` in ten minutes."""
    return context.store.allow(key, context.job.delivery, limit=limit, seconds=WINDOW_SECONDS)


def acknowledge(context: JobContext, message: UserMessage) -> None:
    """React to the comment with 👀."""
    if message.comment and not context.is_silent:
        context.control.checkpoint()
        with suppress(GitHubError):  # a failed reaction must not stop the command
            context.repo.react(message.comment, "eyes", inline=message.thread is not None)


def post_notice(context: JobContext, message: UserMessage, lines: ReplyLines) -> None:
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
