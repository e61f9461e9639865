"""Finding the commands in a comment: at the start of a line, outside quotes and code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

COMMAND = re.compile(r"\s{0,3}/review(?:[.!]?\s*$|\s+(?P<name>\S+)(?P<rest>.*))", re.IGNORECASE)
MARKDOWN = MarkdownIt("commonmark").disable("lheading")
QUOTED = ("blockquote_open", "fence", "code_block")
QUOTING_TAG = re.compile(r"\s*<(!--|pre|code|blockquote)", re.IGNORECASE)


class ParsedCommand(NamedTuple):
    name: str
    """In lower case, and empty for `/review` alone."""
    argument: str
    """The rest of the line, and all that follows it up to the next command."""


def commands_in(body: str) -> list[ParsedCommand]:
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
        if token.map and _quotes(token):
            yield from range(*token.map)


def _quotes(token: Token) -> bool:
    if token.type == "html_block":
        return bool(QUOTING_TAG.match(token.content))
    if token.type == "inline":  # a code span can run over several lines
        return not any(child.type == "text" and COMMAND.match(child.content) for child in token.children or ())
    return token.type in QUOTED
