"""Replies to people: where they spoke, once, and never in a flood."""

import logging
import re
from contextlib import suppress

from agents.types.change import digest
from agents.types.message import Text, is_chinese, text
from bot.pulls.commands.command import Answer
from bot.pulls.context import Work
from bot.pulls.publish.publisher import FOR_GOOD
from bot.pulls.publish.reply_marks import Answered, ReplyMark, reply_to
from bot.render.marks import marked
from bot.render.translator import Voice
from bot.tasks import Message
from bot.types import GitHubError

log = logging.getLogger(__name__)

WINDOW_SECONDS = 600
ANSWERS_TO_A_PERSON = 3
COMMENTS_BY_A_PERSON = 40
NOT_PROSE = re.compile(r"```.*?```|`[^`\n]*`|@\S+|^>[^\n]*|^ */review(?: +[a-z]+)?", re.DOTALL | re.MULTILINE | re.I)
TOO_MANY = text("That is too many requests. Try again in ten minutes.")
NO_MODEL = text("That takes a model, and none is configured. The operator can set one up.")


def within(work: Work, allowance: str, limit: int) -> bool:
    """Whether this delivery is among the first `limit` in the repository to use the allowance in ten minutes."""
    return work.store.allow(allowance, work.job.delivery, limit=limit, seconds=WINDOW_SECONDS)


def acknowledge(work: Work, message: Message) -> None:
    if message.comment:
        work.running.checkpoint()
        with suppress(GitHubError):  # the command matters more than its reaction
            work.repo.react(message.comment, "eyes", inline=message.thread is not None)


def answer(work: Work, message: Message, lines: Answer) -> None:
    """In the bot's fixed wording, which a person is not told twice in a row."""
    if not lines:
        return
    body, person = "\n".join(map(voice_for(work, message.body).say, lines)), f"{work.number}:{message.by}"
    if within(work, f"answer:{person}:{digest(body)}", 1) and within(work, f"answers:{person}", ANSWERS_TO_A_PERSON):
        reply(work, message, body)


def voice_for(work: Work, words: str) -> Voice:
    """A command, code and an id say nothing about a person's language, so with only those it is the repository's."""
    prose = NOT_PROSE.sub(" ", words)
    if is_chinese(prose):
        return Voice("zh")
    return Voice("en" if len(prose.split()) > 1 else work.load().language)


def tell(work: Work, message: Message, words: str, sentence: Text) -> None:
    """`words` are the person's own. Unlike a refusal, this is said to each of their messages."""
    reply(work, message, voice_for(work, words).say(sentence))


def reply(work: Work, message: Message, markdown: str, turn: Answered | None = None) -> None:
    """Once for a delivery, even if an earlier try ended in an error after GitHub had taken it."""
    mark = ReplyMark(delivery=work.job.delivery, answer=turn)
    if reply_to(mark.delivery, work.repo.conversation(work.number)):
        return
    work.running.checkpoint()
    try:
        if message.thread is None:
            work.repo.comment(work.number, marked(markdown, mark))
        else:
            work.repo.reply(work.number, message.thread, marked(markdown, mark))
    except FOR_GOOD as error:  # the conversation is locked, or the thread is gone
        log.warning("A reply could not be posted: %s", error)
