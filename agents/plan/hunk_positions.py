"""Tells apart identical hunks at different positions in a file, in a way that edits elsewhere do not affect."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from agents.types.change import FileChange, Hunk, digest

MAX_CANDIDATES = 500
"""If every line of a hunk occurs more often than this in its file, its line number is used as its position."""
NO_SCOPE = ("{", "}", ")", "]", "#", "/", "*")
"""Lines that start with one of these are brackets or comments, so their indentation says nothing about scope."""


def with_hunk_positions(file: FileChange, base: str) -> FileChange:
    """Returns the change with `hunk_positions` set, given the file's text at the merge base."""
    if not (file.hunks and base):
        return file
    positions = tuple(_positions(file.hunks, base.removesuffix("\n").split("\n")))
    return replace(file, hunk_positions=positions if any(positions) else ())


def _positions(hunks: Sequence[Hunk], lines: list[str]) -> Iterator[str]:
    """Yields "" for a hunk that matches only once, and otherwise its scope and its rank among the matches there."""
    indexes: dict[str, list[int]] = defaultdict(list)
    for index, line in enumerate(lines):
        indexes[line].append(index)
    scopes: list[str] = []
    for hunk in hunks:
        start, fits = hunk.old_start - 1, _fits(hunk, lines, indexes)
        if start not in fits:
            yield f"line {hunk.old_start}"
        elif len(fits) == 1:
            yield ""
        else:
            scopes = scopes or list(enclosing_scopes(lines))
            in_scope = [index for index in fits if scopes[index] == scopes[start]]
            yield f"{scopes[start]} {in_scope.index(start)} of {len(in_scope)}"


def _fits(hunk: Hunk, lines: list[str], indexes: dict[str, list[int]]) -> list[int]:
    """Each index at which the file has the hunk's old lines. Empty if there are too many to try."""
    old = [line.text for line in hunk.lines if line.old is not None]
    if not old:
        return []
    rarest = min(range(len(old)), key=lambda offset: len(indexes[old[offset]]))
    candidates = indexes[old[rarest]]
    starts = [index - rarest for index in candidates if index >= rarest] if len(candidates) <= MAX_CANDIDATES else []
    return [start for start in starts if lines[start : start + len(old)] == old]


def enclosing_scopes(lines: Iterable[str]) -> Iterator[str]:
    """For each line, a digest of the less indented lines that enclose it, such as its class and its method."""
    enclosing = [(-1, "")]
    for line in lines:
        code = line.lstrip()
        if not code or code.startswith(NO_SCOPE):
            yield enclosing[-1][1]
            continue
        indent = len(line) - len(code)
        while enclosing[-1][0] >= indent:
            enclosing.pop()
        yield enclosing[-1][1]
        enclosing.append((indent, digest(enclosing[-1][1], code)))
