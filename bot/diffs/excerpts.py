"""A change of which only the diff is known, and the little of a workspace that it gives."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice

from agents.types.change import Change, FileChange, Side, digest
from agents.types.message import text
from agents.types.workspace import Revision, SearchMatch
from bot.diffs import notebook
from bot.diffs.content import LFS_POINTER, is_notebook, kind_of_mode, marked_as_program, named_as_source, to_text
from bot.diffs.hunks import side_text, whole_file

_SUBMODULE = re.compile(r"Subproject commit [0-9a-f]{40,64}(-dirty)?\n")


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
    """Works out what can be told of a file from its name, its modes and its hunks."""
    if file.kind == "binary":
        return _binary(file)
    if modes := [mode for mode in (file.old_mode, file.new_mode) if mode]:
        if kind_of_mode(modes[-1]) == "submodule" or all(kind_of_mode(mode) != "text" for mode in modes):
            return replace(file, kind=kind_of_mode(modes[-1]))
    elif _ends_as(file, _SUBMODULE):
        return replace(file, kind="submodule")
    if _ends_as(file, LFS_POINTER):
        if named_as_source(file.path) and file.status != "deleted":
            return replace(file, unreadable=text("The file is named as source code, but its content is in Git LFS."))
        return replace(file, kind="lfs")
    if is_notebook(file.path) and file.status in ("added", "deleted"):
        side: Side = "right" if file.status == "added" else "left"
        data = side_text(file.hunks, side).encode()
        if (cells := notebook.cells(data)) is not None:
            printed = to_text(notebook.outputs(data).encode(errors="replace")) if side == "right" else ""
            outputs = notebook.output_hunks("", printed, cells.count("\n"))
            return replace(file, hunks=whole_file(cells, side), converted_for_display=True, outputs=outputs)
    return file


def _binary(file: FileChange) -> FileChange:
    if named_as_source(file.path):
        cause = text("The file is named as source code, but the diff calls it binary and leaves its content out.")
        return replace(file, kind="text", unreadable=cause)
    return replace(file, executable_binary=file.status != "deleted" and marked_as_program(file.path, file.new_mode))


def _ends_as(file: FileChange, form: re.Pattern[str]) -> bool:
    """Whether the last version of the file, as far as the diff shows it, has this form."""
    return bool(form.fullmatch(side_text(file.hunks, "left" if file.status == "deleted" else "right")))
