"""Makes what it can of a diff when the files themselves cannot be had."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.analyzers.taint import flow
from agents.analyzers.taint.sinks import Flaw
from agents.types.change import FileChange, Hunk, Side

_OPENERS = {")": "(", "]": "[", "}": "{"}
_CLOSERS = {opener: closer for closer, opener in _OPENERS.items()}
_BRACKET = re.compile(r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|//.*|([][(){}])""")
_DEFINITION = re.compile(r"\s*(async def|def|func|(export )?(async )?function|public|private|protected)\b[^=]*\(.*\)")
_CLAUSE = re.compile(r"(?<!\S)(else|elif|except|finally)\b.*:")
_IMPORT = re.compile(r"(import .*[^({,\s]|from \S+ import [^(]+|(const|var|let) .*= require\(.*)$")


def undo(file: FileChange, head: str) -> str:
    """The file as it was, from what it is now and the hunks."""
    kept = [line for number, line in enumerate(head.split("\n"), 1) if number not in file.added]
    removed = {line.old: line.text for line in file.lines() if line.sign == "-"}
    rest = iter(kept)
    return "\n".join(removed[at] if at in removed else next(rest, "") for at in range(1, len(kept) + len(removed) + 1))


def find_flaws(file: FileChange, side: Side, grammar: str) -> Iterator[Flaw]:
    """Each hunk is mended into something that parses, and checked by itself."""
    imports = [line.text for line in file.lines() if line.number(side) and _IMPORT.match(line.text)][:50]
    for hunk in file.hunks:
        numbers = [number for line in hunk.lines if (number := line.number(side))]
        if numbers:
            opening, body = _mended(hunk, side, grammar)
            before = [] if numbers[0] == 1 else [*imports, opening]
            for flaw in flow.find_flaws("\n".join([*before, body]), grammar):
                if flaw.line > len(before):
                    yield _renumbered(flaw, numbers[0] - len(before) - 1, numbers[0])


def _mended(hunk: Hunk, side: Side, grammar: str) -> tuple[str, str]:
    """A line to put before the hunk, and the hunk with its brackets closed. Git's heading often names the function."""
    lines = [line.text for line in hunk.lines if line.number(side)]
    heading = hunk.heading.strip() if _DEFINITION.match(hunk.heading) else ""
    if grammar == "python":
        return _indented(lines, heading)
    if grammar == "ruby":
        return heading, "\n".join([*lines, *["end"] * bool(heading)])
    unopened, unclosed = _unbalanced("\n".join(lines))
    opening = "".join("if (x) {" if bracket == "{" else f"x{bracket}" for bracket in reversed(unopened))
    if heading:
        opening, unclosed = heading.rstrip("{ ") + " {" + opening, ["{", *unclosed]
    closing = "".join(_CLOSERS[bracket] for bracket in reversed(unclosed))
    return ("<?php " if grammar == "php" else "") + opening, "\n".join([*lines, closing])


def _indented(lines: Sequence[str], heading: str) -> tuple[str, str]:
    """Lines that start deeper than later ones are brought out to meet them, and a clause with no start gets one."""
    margin, inside = sys.maxsize, heading.endswith(":")
    mended = []
    for line in lines:
        code = line.lstrip()
        if code and len(line) - len(code) < margin:
            margin = len(line) - len(code)
            inside = inside and margin > 0
            line = _CLAUSE.sub("if x:", line, count=1)
        mended.append(" " * inside + line[margin:])
    body = "\n".join(mended)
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
