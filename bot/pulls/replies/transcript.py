"""Who is talking to whom in a thread, and which of it a model may read. Pure."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from agents.conversation.memory import Turn
from bot.github import Comment
from bot.pulls.commands.command import MARKDOWN, commands_in
from bot.pulls.publish.reply_marks import answered
from bot.render.marks import unmarked
from bot.tasks import UserMessage

MENTION = re.compile(r"(?<![\w./@-])@([a-z0-9][\w-]*)", re.IGNORECASE | re.ASCII)
CALLS_ON_SOMEONE = re.compile(r"^\s*@|\b(?:cc|hey|hi|ping):? @", re.IGNORECASE)
LINK = re.compile(r"\[(`[^\n]{1,300}?`)\]\(https?://[^)\s]+\)")
PEOPLE_HEARD = 10
"""Besides the author. Each costs a request for their permission."""
NAMES_LOOKED_UP = 3


class Address(Enum):
    OTHERS = auto()
    PERHAPS = auto()
    """It follows the bot's words and names nobody."""
    BOT = auto()


def address(
    message: UserMessage,
    before: Sequence[Comment],
    author: str,
    name: Callable[[], str],
    is_writer: Callable[[str], bool],
) -> Address:
    """Whom a reply in one of the bot's threads is for. `name` gives the App's."""
    present = {login.lower() for login in (author, *(comment.author for comment in before))}
    named = _named(message.body, name)
    if named is Address.BOT or (named and _names_a_person(message.body, present, is_writer)):
        return named
    if message.by == author and _awaits(author, before):
        return Address.BOT
    for comment in reversed(before):
        if comment.mine:
            return Address.PERHAPS
        if comment.author == message.by:  # they go on speaking to whoever they last named
            if named := _named(comment.body, name):
                return Address.PERHAPS if named is Address.BOT else named
        elif not comment.by_bot:
            break
    return Address.OTHERS


def questions(comments: Sequence[Comment]) -> list[Comment]:
    """The part of a pull request's own page that is a conversation with the bot."""
    return [c for c in comments if answered(c) or (not c.mine and any(s.name == "ask" for s in commands_in(c.body)))]


def turns(comments: Sequence[Comment], author: str, is_writer: Callable[[str], bool]) -> Iterator[Turn]:
    """Without strangers and other bots, who could otherwise speak to the model through someone else's question."""
    people = dict.fromkeys(c.author for c in reversed(comments) if not c.mine and not c.by_bot)
    heard = set(filter(is_writer, [login for login in people if login != author][:PEOPLE_HEARD]))
    heard |= people.keys() & {author}
    for comment in comments:
        if answered(comment):
            yield Turn(comment.id, "You", LINK.sub(r"\1", unmarked(comment.body)))
        elif comment.author in heard:
            yield Turn(comment.id, speaker(comment.author, author), comment.body)


def speaker(login: str, author: str) -> str:
    return f"{login} ({'the author' if login == author else 'a maintainer'})"


def _awaits(author: str, before: Sequence[Comment]) -> bool:
    for comment in reversed(before):
        if comment.author == author:
            return False
        if (answer := answered(comment)) and answer.asks:
            return True
    return False


def _named(body: str, name: Callable[[], str]) -> Address | None:
    logins = _mentions(body)
    if not logins:
        return None
    return Address.BOT if "diffjury" in logins or name().lower() in logins else Address.OTHERS


def _names_a_person(body: str, present: set[str], is_writer: Callable[[str], bool]) -> bool:
    """People leave the backticks off `@NonNull` and `@types/node`, and GitHub has a user of almost any name."""
    logins = _mentions(body)
    if logins & present or len(logins) > NAMES_LOOKED_UP or any(map(CALLS_ON_SOMEONE.search, _own_words(body))):
        return True
    return any(map(is_writer, logins))


def _mentions(body: str) -> set[str]:
    return {login.lower() for words in _own_words(body) for login in MENTION.findall(words)}


def _own_words(body: str) -> Iterator[str]:
    """Outside quotes and code."""
    depth = 0
    for token in MARKDOWN.parse(body):
        depth += token.nesting if token.tag == "blockquote" else 0
        if token.type == "inline" and not depth:
            yield from (child.content for child in token.children or () if child.type == "text")
