"""Git's own line diff, of contents that we chose.

The contents go into scratch files that are named by number. So no path, attribute or configuration of the
repository can bear on the result, and a notebook's cells are compared like any other text.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.types.change import Hunk
from bot.diffs.content import to_text
from bot.diffs.git import Git
from bot.diffs.hunks import parse_hunks, whole_file
from bot.diffs.limits import check_size

Pair = tuple[bytes, bytes]

_HEADER = re.compile(rb"^diff --git a/old/(\d+) .*\nindex .*\n--- .*\n\+\+\+ .*\n", re.MULTILINE)


def compare(pairs: Sequence[Pair]) -> list[tuple[Hunk, ...]]:
    """The hunks from each old content to its new one. Raises `TooLarge` before any line is parsed."""
    lines = sum(_count_lines(old or new) for old, new in pairs if not (old and new))
    check_size(lines=lines + sum(abs(_count_lines(old) - _count_lines(new)) for old, new in pairs if old and new))
    bodies = _diff({index: (old, new) for index, (old, new) in enumerate(pairs) if old and new and old != new})
    check_size(lines=lines + sum(body.count(b"\n+") + body.count(b"\n-") for body in bodies.values()))
    return [_hunks(old, new, bodies.get(index)) for index, (old, new) in enumerate(pairs)]


def _count_lines(data: bytes) -> int:
    return data.count(b"\n") + (data[-1:] not in b"\n")


def _hunks(old: bytes, new: bytes, body: bytes | None) -> tuple[Hunk, ...]:
    if old == new:
        return ()
    if old and new:
        assert body, "git found no difference between contents that differ"
        return parse_hunks(to_text(body))
    return whole_file(to_text(old or new), "left" if old else "right")


def _diff(pairs: dict[int, Pair]) -> dict[int, bytes]:
    if not pairs:
        return {}
    with TemporaryDirectory(prefix="diffjury-") as scratch:
        folder = Path(scratch)
        for side, name in enumerate(("old", "new")):
            (folder / name).mkdir()
            for index, pair in pairs.items():
                (folder / name / str(index)).write_bytes(pair[side])
        output = Git.isolated(folder).run("diff", "--no-index", "--no-renames", "--text", "old", "new", ok=(1,))
    _, *parts = _HEADER.split(output)
    return dict(zip(map(int, parts[::2]), parts[1::2], strict=True))
