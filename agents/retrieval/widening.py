"""Widens hunks to the functions that they change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from agents.retrieval.outline import LONG_FUNCTION, Definition, Outline
from agents.types.change import FileChange, Hunk, Line

_MARGIN = 15
"""Lines shown on each side of a change in a function too long to show whole."""


@dataclass(frozen=True)
class _PlacedHunk:
    """A hunk and its lines at the head, from `start` up to `stop`. The two are equal if it only deletes."""

    hunk: Hunk
    start: int
    stop: int
    shift: int
    """New line number minus old line number, for unchanged lines below it."""

    def edits(self) -> Iterator[tuple[int, int]]:
        """Yields `(n, n)` for added line `n`, and the lines above and below for a removed line."""
        at = self.start
        for line in self.hunk.lines:
            if line.sign != " ":
                yield (at, at) if line.sign == "+" else (at - 1, at)
            at += line.sign != "-"


def edited_lines(file: FileChange) -> Iterator[tuple[int, int]]:
    return (edit for placed in _place(file.hunks) for edit in placed.edits())


def widen(file: FileChange, head: Sequence[str], outline: Outline) -> FileChange:
    """Extends hunks with the unchanged lines of the functions that they are in."""
    hunks = list(_place(file.hunks))
    if hunks[-1].stop > len(head) + 1:
        return file
    functions = outline.by_line("function")
    wanted = {line for span in {_span(edit, functions) for edit in edited_lines(file)} for line in span}
    runs: list[tuple[str, list[Line]]] = []
    reached = -1

    def extend(lines: Sequence[Line], start: int, stop: int, heading: str) -> None:
        nonlocal reached
        if start != reached:
            runs.append((heading, []))
        runs[-1][1].extend(lines)
        reached = stop

    def fill(start: int, stop: int, shift: int, heading: str) -> None:
        for new in filter(wanted.__contains__, range(start, stop)):
            extend([Line(" ", new - shift, new, head[new - 1])], new, new + 1, heading)

    start, shift = 1, 0
    for placed in hunks:
        fill(start, placed.start, shift, placed.hunk.heading)
        extend(placed.hunk.lines, placed.start, placed.stop, placed.hunk.heading)
        start, shift = placed.stop, placed.shift
    fill(start, len(head) + 1, shift, "")
    return replace(file, hunks=tuple(Hunk(tuple(lines), heading) for heading, lines in runs))


def _place(hunks: Sequence[Hunk]) -> Iterator[_PlacedHunk]:
    shift = 0
    for hunk in hunks:
        first = hunk.lines[0]
        start = first.new or (first.old or 0) + shift
        shift += sum((line.sign == "+") - (line.sign == "-") for line in hunk.lines)
        yield _PlacedHunk(hunk, start, start + sum(line.sign != "-" for line in hunk.lines), shift)


def _span(edit: tuple[int, int], functions: Mapping[int, Definition]) -> range:
    above, below = edit
    function = functions.get(above)
    if function is None or below > function.end:
        return range(0)
    if function.end - function.line < LONG_FUNCTION:
        return range(function.start, function.end + 1)
    return range(max(function.start, above - _MARGIN), min(function.end, below + _MARGIN) + 1)
