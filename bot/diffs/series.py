"""Combines several commits' diffs into one, so that a problem that a later patch fixes is not reported."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from agents.types.change import FileChange, Hunk, Line, Status
from agents.types.message import text
from bot.diffs.source import DiffError


def squash(commits: Iterable[Sequence[FileChange]]) -> tuple[FileChange, ...]:
    files: dict[str, FileChange] = {}
    for commit in commits:
        # The renames of one commit happen at once: two files may swap names.
        moved = {file.path: files.pop(file.base_path, None) for file in commit if file.status == "renamed"}
        for file in commit:
            if merged := _merge_file(file, moved.get(file.path), files.pop(file.path, None)):
                files[file.path] = merged
    return tuple(files.values())


def _merge_file(file: FileChange, under_old_name: FileChange | None, earlier: FileChange | None) -> FileChange | None:
    if earlier and file.status in ("renamed", "copied"):
        cause = text("The series moves one file onto another that it changed. Review its net diff instead.")
        return replace(file, unreadable=cause)
    if not (first := under_old_name or earlier):
        return file
    return None if (first.status, file.status) == ("added", "deleted") else _combine(first, file)


def _combine(first: FileChange, second: FileChange) -> FileChange:
    status: Status = "modified"
    if first.status == "added" or second.status == "deleted":
        status = "added" if first.status == "added" else "deleted"
    elif first.base_path != second.path:
        status = "copied" if first.status == "copied" else "renamed"
    return replace(
        second,
        path=first.base_path if status == "deleted" and first.status == "renamed" else second.path,
        status=status,
        hunks=_to_hunks(_combined_lines(first, second)),
        kind=second.kind if second.hunks or second.kind != "text" else first.kind,
        old_path=first.base_path if status in ("renamed", "copied") else None,
        old_mode=None if status == "added" else first.old_mode or second.old_mode,
        new_mode=None if status == "deleted" else second.new_mode or first.new_mode,
        unreadable=first.unreadable or second.unreadable,
    )


def _by_middle_line(file: FileChange, absent: str) -> tuple[dict[int, Line], dict[int, list[str]]]:
    """Indexes a diff by the line numbers of the version between the two diffs.

    Returns the lines that this version has and, for each line number, the lines before it that this version lacks.
    """
    present: dict[int, Line] = {}
    before: dict[int, list[str]] = defaultdict(list)
    shift = 0
    for line in file.lines():
        middle, outer = (line.new, line.old) if absent == "-" else (line.old, line.new)
        if middle is None:
            before[(outer or 0) + shift].append(line.text)
            shift -= 1
        else:
            present[middle] = line
            shift += outer is None
    return present, before


def _combined_lines(first: FileChange, second: FileChange) -> Iterator[tuple[int, int, Line]]:
    """Yields each line of the combined diff, with its position in the oldest and in the newest version."""
    earlier, removed = _by_middle_line(first, absent="-")
    later, added = _by_middle_line(second, absent="+")
    old = new = at = 1
    for middle in sorted({*earlier, *removed, *later, *added}):
        old, new, at = old + middle - at, new + middle - at, middle
        for content in removed[middle]:
            yield old, new, Line("-", old, None, content)
            old += 1
        for content in added[middle]:
            yield old, new, Line("+", None, new, content)
            new += 1
        if not (shown := [lines[middle] for lines in (earlier, later) if middle in lines]):
            continue
        if shown[0].text != shown[-1].text:
            raise DiffError(f"{second.path} is changed twice, and the second diff does not follow from the first")
        was, stays = shown[0].sign != "+", shown[-1].sign != "-"
        if was or stays:
            number_was, number_now = old if was else None, new if stays else None
            yield old, new, Line(" " if was and stays else "-" if was else "+", number_was, number_now, shown[0].text)
        old, new, at = old + was, new + stays, at + 1


def _to_hunks(placed: Iterable[tuple[int, int, Line]]) -> tuple[Hunk, ...]:
    runs: list[list[Line]] = []
    expected = None
    for old, new, line in placed:
        if (old, new) != expected:
            runs.append([])
        runs[-1].append(line)
        expected = (old + (line.sign != "+"), new + (line.sign != "-"))
    return tuple(Hunk(tuple(run)) for run in runs if any(line.sign != " " for line in run))
