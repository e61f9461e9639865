"""What a comment command is, and how commands are found in a comment."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from agents.types.message import Message, text
from bot.pulls.context import JobContext
from bot.tasks import RunCommand
from bot.types import MAINTAINERS, WRITERS, Permission

COMMAND = re.compile(r"\s{0,3}/review(?:[.!]?\s*$|\s+(?P<name>\S+)(?P<rest>.*))", re.IGNORECASE)
MARKDOWN = MarkdownIt("commonmark").disable("lheading")
QUOTING_TOKENS = ("blockquote_open", "fence", "code_block")
QUOTING_TAG = re.compile(r"\s*<(!--|pre|code|blockquote)", re.IGNORECASE)

ReplyLines = Sequence[Message]
"""The lines of a reply. Empty if the command's effect is visible anyway."""


class Access(Enum):
    """Who may use a command. Each value completes the sentence "This command is for…"."""

    AUTHOR_OR_WRITER = text("the author and anyone with write access")
    WRITER = text("anyone with write access")
    OTHER_WRITER = text("anyone with write access other than the author, or a maintainer or admin")

    def allows(self, is_author: bool, permission: Callable[[], Permission], has_pushed: Callable[[], bool]) -> bool:
        """`has_pushed` says whether they pushed code to the pull request, which makes them count as an author."""
        if self is Access.OTHER_WRITER:
            return permission() in MAINTAINERS or (permission() in WRITERS and not (is_author or has_pushed()))
        return (is_author and self is Access.AUTHOR_OR_WRITER) or permission() in WRITERS


@dataclass(frozen=True)
class Command:
    name: str
    help: Message
    access: Access
    run: Callable[[JobContext, RunCommand], ReplyLines]
    """Must be safe to run twice."""
    arguments: str = ""
    at_once: bool = False
    """Run without waiting for the pull request's other jobs. Such a command must not change its stored state."""
    paid: bool = False
    """The command calls a model, so it has a lower rate limit."""

    @property
    def usage(self) -> str:
        return " ".join(filter(None, ["/review", self.name, self.arguments]))


class ParsedCommand(NamedTuple):
    name: str
    """In lower case, and empty for `/review` alone."""
    argument: str
    """The rest of the line, and all that follows it up to the next command."""


def commands_in(body: str) -> list[ParsedCommand]:
    """Find the commands in a comment. A command starts a line, outside quotes and code."""
    lines = re.split(r"\r\n|\r|\n", body)
    quoted = set(_quoted_lines(MARKDOWN.parse(body)))
    starts = {at: found for at, line in enumerate(lines) if at not in quoted and (found := COMMAND.match(line))}
    ends = [*starts, len(lines)][1:]
    return [
        ParsedCommand(
            (found["name"] or "").lower().rstrip(".,:!"), "\n".join([found["rest"] or "", *lines[at + 1 : end]]).strip()
        )
        for (at, found), end in zip(starts.items(), ends, strict=True)
    ]


def _quoted_lines(tokens: list[Token]) -> Iterator[int]:
    for token in tokens:
        if token.map and _is_quoted(token):
            yield from range(*token.map)


def _is_quoted(token: Token) -> bool:
    if token.type == "html_block":
        return bool(QUOTING_TAG.match(token.content))
    if token.type == "inline":  # a code span can run over several lines
        return not any(child.type == "text" and COMMAND.match(child.content) for child in token.children or ())
    return token.type in QUOTING_TOKENS
