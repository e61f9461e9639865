"""Orders changed files by risk and packs them into batches that fit a prompt."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from pathlib import PurePosixPath
from typing import TypeVar

from agents.files.kinds import is_test
from agents.llm.tokens import estimate
from agents.prompts.compose import heading, numbered, show_change
from agents.types.change import FileChange, Hunk, Line

_SENSITIVE = re.compile(
    r"auth(?!or\b|ors\b)|login|passw|secret|credential|permission|privilege|session|crypt|payment|billing|migration"
    r"|dockerfile|workflows/|subprocess|\bexec|\beval\b|\bsql|pickle|csrf|\bcors\b|\bjwt|mutex|transaction"
)
_PROSE = re.compile(r"\.(md|markdown|rst|adoc|css|scss|less|po|snap)$")


class Risk(IntEnum):
    LOW = 0
    ORDINARY = 1
    HIGH = 2


def risk(file: FileChange) -> Risk:
    if _PROSE.search(file.path):
        return Risk.LOW
    changed = "\n".join([file.path, *(line.text for line in file.lines() if line.sign != " ")])
    sensitive = bool(_SENSITIVE.search(changed.lower()))
    return Risk((Risk.LOW if is_test(file.path) else Risk.ORDINARY) + sensitive)


T = TypeVar("T")
Files = tuple[FileChange, ...]

_TEST_AFFIX = re.compile(r"^test_|[._-](test|spec)$|Tests?$")


def size(file: FileChange) -> int:
    return estimate(show_change(file))


def pack(files: Sequence[FileChange], tokens: int) -> list[Files]:
    """Packs files into batches of about `tokens`. A larger file is split into several `FileChange` parts."""
    parts = (part for file in _in_reading_order(files) for part in _split_file(file, tokens))
    return list(_fill(parts, size, tokens))


def _in_reading_order(files: Sequence[FileChange]) -> list[FileChange]:
    """Sorts by folder, riskiest first, with each test after the file that it is named for."""
    sources = {PurePosixPath(file.path).stem: file.path for file in files if not is_test(file.path)}

    def tested_file(file: FileChange) -> str:
        stem = _TEST_AFFIX.sub("", PurePosixPath(file.path).stem)
        return sources.get(stem, file.path) if is_test(file.path) else file.path

    folders = defaultdict(list)
    for file in sorted(files, key=lambda file: (tested_file(file), is_test(file.path), file.path)):
        folders[PurePosixPath(tested_file(file)).parent].append(file)
    riskiest_first = sorted(folders.values(), key=lambda folder: -max(map(risk, folder)))
    return [file for folder in riskiest_first for file in folder]


def _split_file(file: FileChange, tokens: int) -> list[FileChange]:
    if not file.hunks or size(file) <= tokens:
        return [file]
    room = max(tokens - estimate(heading(file)) - 40, tokens // 2)
    hunks = (piece for hunk in file.hunks for piece in _split_hunk(hunk, room))
    return [replace(file, hunks=group) for group in _fill(hunks, lambda hunk: _cost(hunk.lines) + 20, room)]


def _split_hunk(hunk: Hunk, tokens: int) -> Iterator[Hunk]:
    lines = [segment for line in hunk.lines for segment in _split_line(line, tokens)]
    for group in _fill(_split_at_blocks(lines, tokens), _cost, tokens):
        yield replace(hunk, lines=tuple(line for block in group for line in block))


def _split_at_blocks(lines: Sequence[Line], tokens: int) -> Iterator[Sequence[Line]]:
    """Cuts before the least indented lines that follow a blank: between classes, then methods, then paragraphs."""
    starts = {
        i: _indent(line) for i, line in enumerate(lines) if i and line.text.strip() and not lines[i - 1].text.strip()
    }
    if _cost(lines) <= tokens or not starts:
        yield from _fill(lines, lambda line: _cost([line]), tokens)
        return
    min_indent = min(starts.values())
    cuts = [i for i, indent in starts.items() if indent == min_indent]
    for start, end in zip([0, *cuts], [*cuts, len(lines)], strict=True):
        yield from _split_at_blocks(lines[start:end], tokens)


def _split_line(line: Line, tokens: int) -> list[Line]:
    if _cost([line]) <= tokens or len(line.text) < 2:
        return [line]
    middle = len(line.text) // 2
    halves = line.text[:middle], line.text[middle:]
    return [segment for half in halves for segment in _split_line(replace(line, text=half), tokens)]


def _fill(items: Iterable[T], cost: Callable[[T], int], limit: int) -> Iterator[tuple[T, ...]]:
    """Groups consecutive items so that each group's cost stays within the limit, where possible."""
    group: list[T] = []
    total = 0
    for item in items:
        item_cost = cost(item)
        if group and total + item_cost > limit:
            yield tuple(group)
            group, total = [], 0
        group.append(item)
        total += item_cost
    if group:
        yield tuple(group)


def _cost(lines: Iterable[Line]) -> int:
    return estimate("\n".join(map(numbered, lines))) + 1


def _indent(line: Line) -> int:
    return min(len(line.text) - len(line.text.lstrip()), 16)
