"""Parses hunks into numbered lines."""

from collections.abc import Iterable

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from agents.types.change import Hunk, Line, Side
from bot.diffs.source import DiffError


def parse_hunks(body: str) -> tuple[Hunk, ...]:
    """Parses one file's hunks, given without their header.

    unidiff gets a fixed header, because it misreads many real paths. It gets a single string, because only then does it
    split at line feeds alone.
    """
    try:
        files = PatchSet(f"--- a/f\n+++ b/f\n{body}")
    except (UnidiffParseError, ValueError) as error:
        raise DiffError(str(error)[:200]) from None
    return tuple(
        Hunk(
            tuple(
                Line(line.line_type, line.source_line_no, line.target_line_no, line.value.removesuffix("\n"))  # type: ignore[arg-type]
                for line in hunk
                if line.line_type in ("+", "-", " ")
            ),
            hunk.section_header.rstrip("\r"),
        )
        for hunk in files[0]
    )


def whole_file(text: str, side: Side) -> tuple[Hunk, ...]:
    """The hunk that adds a file or, on the left, deletes it."""
    if not text:
        return ()
    numbered = enumerate(text.removesuffix("\n").split("\n"), 1)
    if side == "right":
        return (Hunk(tuple(Line("+", None, number, line) for number, line in numbered)),)
    return (Hunk(tuple(Line("-", number, None, line) for number, line in numbered)),)


def side_text(hunks: Iterable[Hunk], side: Side) -> str:
    return "".join(f"{line.text}\n" for hunk in hunks for line in hunk.lines if line.number(side) is not None)
