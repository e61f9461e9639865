"""Makes code that parses from a diff's hunks, for when one version of the file, or both, cannot be read."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.analyzers.taint.interpreter import find_flaws
from agents.analyzers.taint.matching import Flaw
from agents.types.change import FileChange, Hunk, Side

_OPENERS = {")": "(", "]": "[", "}": "{"}
_CLOSERS = {opener: closer for closer, opener in _OPENERS.items()}
_BRACKET = re.compile(r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|//.*|([][(){}])""")
_DEFINITION = re.compile(r"\s*(async def|def|func|(export )?(async )?function|public|private|protected)\b[^=]*\(.*\)")
_CLAUSE = re.compile(r"(?<!\S)(else|elif|except|finally)\b.*:")
_IMPORT = re.compile(r"(import .*[^({,\s]|from \S+ import [^(]+|(const|var|let) .*= require\(.*)$")


def rebuild_base(file: FileChange, head: str) -> str:
    """Rebuilds the old file from the new one and the hunks."""
    kept = [line for number, line in enumerate(head.split("\n"), 1) if number not in file.added]
    removed = {line.old: line.text for line in file.lines() if line.sign == "-"}
    rest = iter(kept)
    return "\n".join(removed[at] if at in removed else next(rest, "") for at in range(1, len(kept) + len(removed) + 1))


def flaws_in_hunks(file: FileChange, side: Side, grammar: str) -> Iterator[Flaw]:
    """Repairs each hunk so that it parses, and checks it on its own."""
    imports = [line.text for line in file.lines() if line.number(side) and _IMPORT.match(line.text)][:50]
    for hunk in file.hunks:
        numbers = [number for line in hunk.lines if (number := line.number(side))]
        if numbers:
            opening, body = _repaired(hunk, side, grammar)
            before = [] if numbers[0] == 1 else [*imports, opening]
            for flaw in find_flaws("\n".join([*before, body]), grammar):
                if flaw.line > len(before):
                    yield _renumbered(flaw, numbers[0] - len(before) - 1, numbers[0])


def _repaired(hunk: Hunk, side: Side, grammar: str) -> tuple[str, str]:
    """Returns a line that opens the hunk's blocks, and the hunk with its brackets closed.

    The line starts with git's hunk heading when that is a function's signature.
    """
    lines = [line.text for line in hunk.lines if line.number(side)]
    heading = hunk.heading.strip() if _DEFINITION.match(hunk.heading) else ""
    if grammar == "python":
        return _repaired_python(lines, heading)
    if grammar == "ruby":
        return heading, "\n".join([*lines, *["end"] * bool(heading)])
    unopened, unclosed = _unbalanced("\n".join(lines))
    opening = "".join("if (x) {" if bracket == "{" else f"x{bracket}" for bracket in reversed(unopened))
    if heading:
        opening, unclosed = heading.rstrip("{ ") + " {" + opening, ["{", *unclosed]
    closing = "".join(_CLOSERS[bracket] for bracket in reversed(unclosed))
    return ("<?php " if grammar == "php" else "") + opening, "\n".join([*lines, closing])


def _repaired_python(lines: Sequence[str], heading: str) -> tuple[str, str]:
    """Repairs a Python hunk: evens out its indentation, and turns a leading `else:` or `except:` into an `if`."""
    margin, inside = sys.maxsize, heading.endswith(":")
    repaired = []
    for line in lines:
        code = line.lstrip()
        if code and len(line) - len(code) < margin:
            margin = len(line) - len(code)
            inside = inside and margin > 0
            line = _CLAUSE.sub("if x:", line, count=1)
        repaired.append(" " * inside + line[margin:])
    body = "\n".join(repaired)
    if body.count('"""') % 2:
        body = body.replace('"""', "", 1)
    closing = "".join(_CLOSERS[bracket] for bracket in reversed(_unbalanced(body)[1]))
    return (heading if body.startswith(" ") else ""), body + closing


def _unbalanced(source: str) -> tuple[list[str], list[str]]:
    unopened: list[str] = []
    unclosed: list[str] = []
    for bracket in filter(None, _BRACKET.findall(source)):
        if bracket in _CLOSERS:
            unclosed.append(bracket)
        elif unclosed:
            unclosed.pop()
        else:
            unopened.append(_OPENERS[bracket])
    return unopened, unclosed


def _renumbered(flaw: Flaw, shift: int, first: int) -> Flaw:
    taint = flaw.taint
    if taint:
        taint = taint._replace(
            line=max(first, taint.line + shift), joined=taint.joined and max(first, taint.joined + shift)
        )
    return replace(flaw, line=flaw.line + shift, taint=taint)
