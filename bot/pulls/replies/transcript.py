"""Decides whom a comment addresses, and which comments a model may read. No I/O."""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto

from agents.conversation.memory import Turn
from bot.github import Comment
from bot.pulls.commands.command import MARKDOWN, commands_in
from bot.pulls.publish.replies import answered
from bot.render.marks import unmarked
from bot.tasks import UserMessage

MENTION = re.compile(r"(?<![\w./@-])@([a-z0-9][\w-]*)", re.IGNORECASE | re.ASCII)
GREETING = re.compile(r"^\s*@|\b(?:cc|hey|hi|ping):? @", re.IGNORECASE)
LINK = re.compile(r"\[(`[^\n]{1,300}?`)\]\(https?://[^)\s]+\)")
MAX_PARTICIPANTS = 10
"""How many people besides the author are included. Each costs a GitHub request to check their permission."""
MAX_MENTION_LOOKUPS = 3


class Addressee(Enum):
    OTHERS = auto()
    PERHAPS = auto()
    """The message follows one by the bot and mentions nobody."""
    BOT = auto()


def addressee_of(
    message: UserMessage,
    before: Sequence[Comment],
    author: str,
    app_name: Callable[[], str],
    is_writer: Callable[[str], bool],
) -> Addressee:
    """Decide whom a reply in one of the bot's threads addresses."""
    participants = {login.lower() for login in (author, *(comment.author for comment in before))}
    mentioned = _mentioned(message.body, app_name)
    if mentioned is Addressee.BOT or (mentioned and _mentions_a_person(message.body, participants, is_writer)):
        return mentioned
    if message.by == author and _has_open_question(author, before):
        return Addressee.BOT
    for comment in reversed(before):
        if comment.mine:
            return Addressee.PERHAPS
        if comment.author == message.by:  # they are still addressing whoever they last mentioned
            if mentioned := _mentioned(comment.body, app_name):
                return Addressee.PERHAPS if mentioned is Addressee.BOT else mentioned
        elif not comment.by_bot:
            break
    return Addressee.OTHERS


def questions(comments: Sequence[Comment]) -> list[Comment]:
    """Select the `/review ask` comments and the bot's answers from a pull request's top-level comments."""
    return [c for c in comments if answered(c) or (not c.mine and any(s.name == "ask" for s in commands_in(c.body)))]


def turns(comments: Sequence[Comment], author: str, is_writer: Callable[[str], bool]) -> Iterator[Turn]:
    """Convert comments to turns, keeping only those of the bot, the author and people with write access.

    Otherwise strangers and other bots could send text to the model through someone else's question.
    """
    people = dict.fromkeys(c.author for c in reversed(comments) if not c.mine and not c.by_bot)
    included = set(filter(is_writer, [login for login in people if login != author][:MAX_PARTICIPANTS]))
    included |= people.keys() & {author}
    for comment in comments:
        if answered(comment):
            yield Turn(comment.id, "You", LINK.sub(r"\1", unmarked(comment.body)))
        elif comment.author in included:
            yield Turn(comment.id, speaker(comment.author, author), comment.body)


def speaker(login: str, author: str) -> str:
    return f"{login} ({'the author' if login == author else 'a maintainer'})"


def _has_open_question(author: str, before: Sequence[Comment]) -> bool:
    """Whether the bot has asked a question since the author last commented."""
    for comment in reversed(before):
        if comment.author == author:
            return False
        if (answer := answered(comment)) and answer.asks:
            return True
    return False


def _mentioned(body: str, app_name: Callable[[], str]) -> Addressee | None:
    logins = _mentions(body)
    if not logins:
        return None
    return Addressee.BOT if "diffjury" in logins or app_name().lower() in logins else Addressee.OTHERS


def _mentions_a_person(body: str, participants: set[str], is_writer: Callable[[str], bool]) -> bool:
    """Whether a mention means a person, rather than code such as `@NonNull` typed without backticks.

    GitHub has a user of almost any name, so it is not enough that the user exists.
    """
    logins = _mentions(body)
    if logins & participants or len(logins) > MAX_MENTION_LOOKUPS or any(map(GREETING.search, _unquoted_text(body))):
        return True
    return any(map(is_writer, logins))


def _mentions(body: str) -> set[str]:
    return {login.lower() for words in _unquoted_text(body) for login in MENTION.findall(words)}


def _unquoted_text(body: str) -> Iterator[str]:
    """Yield the comment's text outside quotes and code."""
    depth = 0
    for token in MARKDOWN.parse(body):
        depth += token.nesting if token.tag == "blockquote" else 0
        if token.type == "inline" and not depth:
            yield from (child.content for child in token.children or () if child.type == "text")
