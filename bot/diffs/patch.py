"""A diff file, as tools write it and as people save it."""

import re

from agents.types.change import Change
from bot.diffs.content import without_nul
from bot.diffs.excerpts import DiffWorkspace, classified
from bot.diffs.limits import TooLarge, check_size
from bot.diffs.scanner import Scanner
from bot.diffs.series import squash
from bot.diffs.source import ChangeSource, DiffError
from config.fields import decode

_COLOUR = r"\x1b\[[0-9;]*[mK]"


def from_patch(data: bytes) -> ChangeSource:
    """Raises `DiffError` for what is not a well-formed diff. Only a blank input is an empty change."""
    try:
        check_size(size=len(data))
        change = _read(_plain(decode(data)))
    except TooLarge as error:
        change = error.refusal(())
    return ChangeSource(change, DiffWorkspace(change))


def _plain(source: str) -> str:
    """Undoes what a terminal or Windows did to the whole diff, and leaves alone what is in the changed files."""
    if re.search(rf"^(?:{_COLOUR})+(?:diff |--- |@@ )", source, re.MULTILINE):
        source = re.sub(_COLOUR, "", source)
    if source.count("\n") == source.count("\r\n"):
        source = source.replace("\r\n", "\n")
    return without_nul(source)


def _read(source: str) -> Change:
    check_size(lines=source.count("\n") // 10)  # With its context, a changed line takes fewer than ten.
    commits = Scanner(source).commits()
    if source.strip() and not any(commits):
        raise DiffError("this is not a unified diff, such as git diff or diff -u writes")
    return Change(tuple(map(classified, squash(commits))))
