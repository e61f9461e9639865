"""GitHub's list of a pull request's files, which serves when git cannot be reached."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agents.types.change import Change, FileChange, Status
from agents.types.message import text
from bot.diffs.content import to_text
from bot.diffs.excerpts import DiffWorkspace, classified
from bot.diffs.hunks import parse_hunks
from bot.diffs.limits import TooLarge, check_size
from bot.diffs.source import ChangeSource, DiffError

_STATUS: dict[str, Status] = {"added": "added", "removed": "deleted", "renamed": "renamed", "copied": "copied"}
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


def from_listing(entries: Iterable[Mapping[str, Any]], total: int) -> ChangeSource:
    """`total` is the pull request's own count of its files, which the list may fall short of."""
    listed = {entry["filename"]: entry for entry in entries}.values()
    try:
        lines = sum(entry.get("changes", 0) for entry in listed)
        check_size(files=total, lines=lines, size=sum(len(entry.get("patch") or "") for entry in listed))
        change = Change(tuple(map(_read, listed)))
    except TooLarge as error:
        change = error.refusal(map(_named, listed))
    if len(listed) < total and not change.incomplete:
        cause = text(
            "Git could not be reached, and GitHub lists only {listed:,} of the {total:,} files.",
            listed=len(listed),
            total=total,
        )
        change = replace(change, incomplete=cause)
    return ChangeSource(change, DiffWorkspace(change))


def _clean(value: str) -> str:
    """JSON can spell half of a surrogate pair, which nothing downstream could encode."""
    return to_text(value.encode(errors="replace"))


def _named(entry: Mapping[str, Any]) -> FileChange:
    status = _STATUS.get(entry["status"], "modified")
    previous = entry.get("previous_filename") if status in ("renamed", "copied") else None
    blob = None if status == "deleted" else entry.get("sha")
    return FileChange(_clean(entry["filename"]), status, old_path=previous and _clean(previous), blob=blob)


def _read(entry: Mapping[str, Any]) -> FileChange:
    """Without a patch, an image, a pure rename and source with a NUL byte all look alike. So none of them passes."""
    file = _named(entry)
    if patch := entry.get("patch"):
        with suppress(DiffError):
            read = replace(file, hunks=parse_hunks(_clean(patch) + "\n"))
            if read.hunks and len(read.added) + len(read.removed) >= entry.get("changes", 0):
                return classified(read)
    elif entry.get("sha") == _EMPTY_BLOB and file.status in ("added", "deleted") and not entry.get("changes"):
        return file
    return replace(file, unreadable=text("Git could not be reached, and GitHub's file list leaves this diff out."))
