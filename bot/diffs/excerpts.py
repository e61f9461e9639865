"""Changes of which only the diff is known, not the repository: from a diff file, or from GitHub's list of files."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from agents.types.change import Change, FileChange, Side, digest
from agents.types.message import text
from agents.types.workspace import Revision, SearchMatch
from bot.diffs.content import (
    LFS_POINTER,
    is_notebook,
    kind_of_mode,
    marked_as_program,
    named_as_source,
    notebook_cells,
    notebook_outputs,
    output_hunks,
    to_text,
)
from bot.diffs.hunks import parse_hunks, side_text, whole_file
from bot.diffs.source import SOURCE_IN_LFS, ChangeSource, DiffError, TooLarge, check_size
from bot.types import ListedFile

_SUBMODULE = re.compile(r"Subproject commit [0-9a-f]{40,64}(-dirty)?\n")
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


class DiffWorkspace:
    whole = False

    def __init__(self, change: Change) -> None:
        self._files = [file for file in change.files if file.kind == "text" and not file.unreadable]
        self._texts: dict[Revision, dict[str, str]] = {
            "head": {file.path: side_text(file.hunks, "right") for file in self._files if file.status == "added"},
            "base": {file.path: side_text(file.hunks, "left") for file in self._files if file.status == "deleted"},
            "default": {},
        }

    def read(self, path: str, at: Revision = "head") -> str | None:
        return self._texts[at].get(path)

    def read_many(self, paths: Iterable[str], at: Revision = "head") -> Mapping[str, str]:
        return {path: self._texts[at][path] for path in paths if path in self._texts[at]}

    def files(self, at: Revision = "head") -> Mapping[str, str]:
        return {path: digest(content) for path, content in self._texts[at].items()}

    def search(self, words: Iterable[str], *, limit: int = 200) -> list[SearchMatch]:
        literals = [word for word in words if word]
        matches = (
            SearchMatch(file.path, line.new, line.text)
            for file in self._files
            for line in file.lines()
            if line.new and any(word in line.text for word in literals)
        )
        return list(islice(matches, limit))


def classified(file: FileChange) -> FileChange:
    """Sets the file's kind from its name, its modes and its hunks."""
    if file.kind == "binary":
        return _binary(file)
    if modes := [mode for mode in (file.old_mode, file.new_mode) if mode]:
        if kind_of_mode(modes[-1]) == "submodule" or all(kind_of_mode(mode) != "text" for mode in modes):
            return replace(file, kind=kind_of_mode(modes[-1]))
    elif _last_version_matches(file, _SUBMODULE):
        return replace(file, kind="submodule")
    if _last_version_matches(file, LFS_POINTER):
        if named_as_source(file.path) and file.status != "deleted":
            return replace(file, unreadable=SOURCE_IN_LFS)
        return replace(file, kind="lfs")
    if is_notebook(file.path) and file.status in ("added", "deleted"):
        side: Side = "right" if file.status == "added" else "left"
        data = side_text(file.hunks, side).encode()
        if (cells := notebook_cells(data)) is not None:
            printed = to_text(notebook_outputs(data).encode(errors="replace")) if side == "right" else ""
            outputs = output_hunks("", printed, cells.count("\n"))
            return replace(file, hunks=whole_file(cells, side), converted_for_display=True, outputs=outputs)
    return file


def _binary(file: FileChange) -> FileChange:
    if named_as_source(file.path):
        cause = text("The file is named as source code, but the diff calls it binary and leaves its content out.")
        return replace(file, kind="text", unreadable=cause)
    return replace(file, executable_binary=file.status != "deleted" and marked_as_program(file.path, file.new_mode))


def _last_version_matches(file: FileChange, form: re.Pattern[str]) -> bool:
    """Whether the last version of the file, as far as the diff shows it, has this form."""
    return bool(form.fullmatch(side_text(file.hunks, "left" if file.status == "deleted" else "right")))


def from_listing(entries: Iterable[ListedFile], total: int) -> ChangeSource:
    """Reads GitHub's file list, for when git cannot be reached. The list may have fewer than `total` files."""
    listed = {entry.path: entry for entry in entries}.values()
    try:
        lines = sum(entry.changed_lines for entry in listed)
        check_size(files=total, lines=lines, size=sum(len(entry.patch) for entry in listed))
        change = Change(tuple(map(_with_hunks, listed)))
    except TooLarge as error:
        change = error.refusal(map(_without_hunks, listed))
    if len(listed) < total and not change.incomplete:
        cause = text(
            "Git could not be reached, and GitHub lists only {listed:,} of the {total:,} files.",
            listed=len(listed),
            total=total,
        )
        change = replace(change, incomplete=cause)
    return ChangeSource(change, DiffWorkspace(change))


def _encodable(value: str) -> str:
    """Replaces lone surrogates, which JSON allows but UTF-8 cannot encode."""
    return to_text(value.encode(errors="replace"))


def _without_hunks(entry: ListedFile) -> FileChange:
    old_path = _encodable(entry.old_path) if entry.old_path and entry.status in ("renamed", "copied") else None
    blob = None if entry.status == "deleted" else entry.blob
    return FileChange(_encodable(entry.path), entry.status, old_path=old_path, blob=blob)


def _with_hunks(entry: ListedFile) -> FileChange:
    """Parses an entry. With no patch it is unreadable: a picture, a rename and source with a NUL all look alike."""
    file = _without_hunks(entry)
    if patch := entry.patch:
        with suppress(DiffError):
            read = replace(file, hunks=parse_hunks(_encodable(patch) + "\n"))
            if read.hunks and len(read.added) + len(read.removed) >= entry.changed_lines:
                return classified(read)
    elif entry.blob == _EMPTY_BLOB and file.status in ("added", "deleted") and not entry.changed_lines:
        return file
    return replace(file, unreadable=text("Git could not be reached, and GitHub's file list leaves this diff out."))
