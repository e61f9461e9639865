"""Replies to people: where they spoke, once, and never in a flood."""

import logging

from pydantic import BaseModel

from agents.change import digest
from bot.pulls.commands.command import Answer
from bot.pulls.publish import FOR_GOOD
from bot.pulls.tasks import Message
from bot.pulls.work import Work
from bot.render.markers import marked, read_mark
from bot.render.voice import Voice

log = logging.getLogger(__name__)

WINDOW_SECONDS = 600
ANSWERS_TO_A_PERSON = 3


class ReplyMark(BaseModel, frozen=True):
    delivery: str


def within(work: Work, allowance: str, limit: int) -> bool:
    """Whether this delivery is among the first `limit` in the repository to use the allowance in ten minutes."""
    return work.store.allow(allowance, work.job.delivery, limit=limit, seconds=WINDOW_SECONDS)


def answer(work: Work, message: Message, lines: Answer) -> None:
    """In the bot's fixed wording, which a person is not told twice in a row."""
    if not lines:
        return
    body, person = "\n".join(map(Voice(work.load().language).say, lines)), f"{work.number}:{message.by}"
    if within(work, f"answer:{person}:{digest(body)}", 1) and within(work, f"answers:{person}", ANSWERS_TO_A_PERSON):
        reply(work, message, body)


def reply(work: Work, message: Message, markdown: str) -> None:
    """Once for a delivery, even if an earlier try ended in an error after GitHub had taken it."""
    mark, conversation = ReplyMark(delivery=work.job.delivery), work.repo.conversation(work.number)
    said = [*conversation.comments, *(comment for thread in conversation.threads for comment in thread.comments)]
    if any(comment.mine and read_mark(comment.body, ReplyMark) == mark for comment in said):
        return
    work.running.checkpoint()
    try:
        if message.thread is None:
            work.repo.comment(work.number, marked(markdown, mark))
        else:
            work.repo.reply(work.number, message.thread, marked(markdown, mark))
    except FOR_GOOD as error:  # the conversation is locked, or the thread is gone
        log.warning("A reply could not be posted: %s", error)
