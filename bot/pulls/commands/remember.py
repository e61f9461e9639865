"""`/review remember` and `/review forget`: the only code that changes what a repository has taught the bot."""

import re

from agents.learnings import Convention, Unfit
from agents.wording import text
from bot.pulls.commands.answers import reply, tell, voice_for
from bot.pulls.commands.command import Access, Answer, Command
from bot.pulls.talk.marks import all_comments, proposals
from bot.pulls.tasks import Order
from bot.pulls.work import Work
from bot.render.conversation import forgotten, learnings_list, remembered

MOST_LEARNINGS = 200
ID = re.compile(r"[`#]?([0-9a-f]{6})`?[.!]?", re.IGNORECASE)
FOR_A_PATH = re.compile(
    r"(?:for|in)\s+(?:`([^`\s]+)`|([^\s`:：]*[/\\*.][^\s`:：]*))\s*[:：](?!//)(.*)", re.I | re.DOTALL
)
"""A word with nothing of a path about it is part of the convention, as in "for loops: …"."""


def remember(work: Work, order: Order) -> Answer:
    known, message = work.learnings.all(), order.message
    if not order.argument:
        reply(work, message, learnings_list(known, voice_for(work, "")))
        return []
    try:
        convention = _confirmed(work, id_[1].lower()) if (id_ := ID.fullmatch(order.argument)) else _typed(order)
        if len(known) >= MOST_LEARNINGS and all(each.id != convention.id for each in known):
            raise Unfit(text("A repository can have {limit} conventions. Forget one first.", limit=MOST_LEARNINGS))
    except Unfit as error:
        tell(work, message, order.argument, text("Nothing was stored. {cause}", cause=error.cause))
        return []
    work.running.checkpoint()
    work.learnings.add(convention.signed(message.by, message.url))
    reply(work, message, remembered(convention, voice_for(work, convention.text)))
    return []


def forget(work: Work, order: Order) -> Answer:
    """The reply comes first, since a second run of the job would find nothing to speak of."""
    words, id_ = " ".join(order.argument.casefold().split()), ID.fullmatch(order.argument)
    known = work.learnings.all() if words else ()
    named = [each for each in known if (id_ and each.id == id_[1].lower()) or each.text.casefold() == words]
    match named or [each for each in known if words in each.text.casefold()]:
        case [learning]:
            reply(work, order.message, forgotten(learning, voice_for(work, learning.text)))
            work.running.checkpoint()
            work.learnings.remove(learning.id)
        case found:
            unclear = text(
                "Nothing was forgotten: that matches {count} conventions. `/review remember` lists their ids.",
                count=len(found),
            )
            tell(work, order.message, order.argument, unclear)
    return []


def _typed(order: Order) -> Convention:
    if scoped := FOR_A_PATH.fullmatch(order.argument):
        return Convention.of(scoped[3], scoped[1] or scoped[2])
    return Convention.of(order.argument)


def _confirmed(work: Work, id_: str) -> Convention:
    for convention in proposals(all_comments(work.repo.conversation(work.number))):
        if convention.id == id_:
            return convention
    raise Unfit(text("No proposal on this pull request has the id `{id}`.", id=id_))


REMEMBER = Command(
    "remember",
    text("Stores a convention for later reviews of this repository. Alone, it lists them."),
    Access.WRITER,
    remember,
    arguments="[for PATH:] [convention]",
    at_once=True,
)
FORGET = Command("forget", text("Removes a convention."), Access.WRITER, forget, arguments="ID", at_once=True)
