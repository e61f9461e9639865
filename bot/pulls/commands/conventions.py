"""`/review remember` and `/review forget`: the only code that changes a repository's conventions."""

import re

from agents.retrieval.conventions import InvalidConvention, ProposedConvention
from agents.types.message import text
from bot.pulls.commands.command import Access, Command, ReplyLines
from bot.pulls.context import JobContext
from bot.pulls.publish.replies import all_comments, post_reply, proposals, translator_for
from bot.render.conversation import conventions_list, forgotten, not_forgotten, remembered
from bot.tasks import RunCommand

MAX_CONVENTIONS = 200
MIN_EXCERPT_LENGTH = 8
"""The shortest excerpt that selects a convention, so that "forget it" does not remove one that contains "it"."""
CONVENTION_ID = re.compile(r"[`#]?([0-9a-f]{6})\b`?[.!]?", re.IGNORECASE)
WITH_PATH = re.compile(
    r"(?:for|in)\s+(?:`([^`\s]+)`|([^\s`:：]*[/\\*.][^\s`:：]*))\s*[:：](?!//)(.*)", re.I | re.DOTALL
)
"""Matches "for PATH: convention". The word must look like a path, so "for loops: …" does not match."""


def remember(context: JobContext, task: RunCommand) -> ReplyLines:
    """Store a convention, or list the stored ones if none is given."""
    known, message = context.conventions.all(), task.message
    if not task.argument:
        post_reply(context, message, conventions_list(known, translator_for(context, "")))
        return []
    try:
        convention = _convention_in(context, task)
        if len(known) >= MAX_CONVENTIONS and all(each.id != convention.id for each in known):
            raise InvalidConvention(
                text("A repository can have {limit} conventions. Forget one first.", limit=MAX_CONVENTIONS)
            )
    except InvalidConvention as error:
        refusal = text("Nothing was stored. {cause}", cause=error.cause)
        post_reply(context, message, translator_for(context, task.argument).say(refusal))
        return []
    context.control.checkpoint()
    context.conventions.add(convention.signed(message.by, message.url))
    post_reply(context, message, remembered(convention, translator_for(context, convention.text)))
    return []


def forget(context: JobContext, task: RunCommand) -> ReplyLines:
    """Remove the convention with this id, text or excerpt.

    The reply is posted first, because a retry after the removal would not find the convention.
    """
    words, id_, known = " ".join(task.argument.casefold().split()), _id_in(task), context.conventions.all()
    named = [each for each in known if each.id == id_ or each.text.casefold() == words]
    match named or [each for each in known if words in each.text.casefold()]:
        case [convention] if named or len(words) >= MIN_EXCERPT_LENGTH:
            post_reply(context, task.message, forgotten(convention, translator_for(context, convention.text)))
            context.control.checkpoint()
            context.conventions.remove(convention.id)
        case candidates:
            post_reply(context, task.message, not_forgotten(candidates, translator_for(context, task.argument)))
    return []


def _id_in(task: RunCommand) -> str | None:
    found = CONVENTION_ID.match(task.argument)
    return found[1].lower() if found else None


def _convention_in(context: JobContext, task: RunCommand) -> ProposedConvention:
    """Read the argument as the id of an earlier proposal, or else as the text of a convention.

    An id may be followed by other words, such as thanks, and a convention may start with what looks like an id.
    """
    if id_ := _id_in(task):
        proposed = [
            each for each in proposals(all_comments(context.repo.conversation(context.number))) if each.id == id_
        ]
        # Ids are short, so an author could arrange for a harmless and a harmful proposal to share one.
        if len({(each.text.casefold(), each.match) for each in proposed}) > 1:
            raise InvalidConvention(
                text("Different proposals have the id `{id}`. Write the convention out instead.", id=id_)
            )
        if proposed:
            return proposed[0]
        if CONVENTION_ID.fullmatch(task.argument):
            raise InvalidConvention(text("No proposal on this pull request has the id `{id}`.", id=id_))
    if scoped := WITH_PATH.fullmatch(task.argument):
        return ProposedConvention.of(scoped[3], scoped[1] or scoped[2])
    return ProposedConvention.of(task.argument)


REMEMBER = Command(
    "remember",
    text("Stores a convention for later reviews of this repository. Alone, it lists them."),
    Access.WRITER,
    remember,
    arguments="[for PATH:] [convention]",
    at_once=True,
)
FORGET = Command("forget", text("Removes a convention."), Access.WRITER, forget, arguments="ID", at_once=True)
