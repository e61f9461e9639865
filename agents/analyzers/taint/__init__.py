"""Finds the injections, weak cryptography and unsafe settings that a change introduces, without a model.

This module runs `interpreter` on both versions of a file, or on its hunks, and reports the flaws that are new.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace

from agents.analyzers.taint import catalog
from agents.analyzers.taint.catalog import INPUT
from agents.analyzers.taint.interpreter import MAX_LINE_LENGTH, find_flaws
from agents.analyzers.taint.matching import Flaw
from agents.analyzers.taint.values import Origin
from agents.analyzers.types import Rule
from agents.files.kinds import is_test, language_of
from agents.types.change import FileChange, Hunk, Side
from agents.types.finding import Finding
from agents.types.message import Message, text, translations
from config.fields import Severity


def rules() -> Iterable[Rule]:
    return catalog.rule_files().keys()


def check(
    file: FileChange, head: str | None, base: str | None, language: str, *, moved: Set[str] = frozenset()
) -> list[Finding]:
    """The flaws that this change brings to one file, worded in `language`. Without `head`, the hunks are read.

    `moved` holds the lines, stripped, that the change takes out of its other files.
    """
    grammar = language_of(file.path)
    if grammar not in catalog.LANGUAGES or file.status == "deleted":
        return []
    flaws = _new_flaws(file, head, base, grammar)
    if not flaws:
        return []
    shown = {line.new: line.text for line in file.lines() if line.new}
    lines = shown if head is None else dict(enumerate(head.split("\n"), 1))
    findings = []
    for flaw in _one_for_each([flaw for flaw in flaws if not _came_from_elsewhere(flaw, lines, moved)]):
        if severity := _severity(flaw, file.path):
            line, evidence = _line(flaw, file, shown), _evidence(flaw)
            said = evidence.render(translations(language)) if evidence else ""
            quote = lines.get(line, "")
            findings.append(flaw.rule.finding(file.path, line, quote, language, severity=severity, evidence=said))
    return sorted(findings, key=lambda finding: finding.line)


def passes_over(path: str, lines: Iterable[str]) -> bool:
    """Whether the file has code in a line that is too long to be checked."""
    return language_of(path) in catalog.LANGUAGES and max(map(len, lines), default=0) > MAX_LINE_LENGTH


def _new_flaws(file: FileChange, head: str | None, base: str | None, grammar: str) -> list[Flaw]:
    """The base is read only if the head has a flaw."""
    flaws = _distinct(_flaws_in_hunks(file, "right", grammar) if head is None else find_flaws(head, grammar))
    if not flaws or file.status == "added":
        return flaws
    if head is None:
        return _introduced(flaws, _distinct(_flaws_in_hunks(file, "left", grammar)), file.added)
    return _introduced(flaws, _distinct(find_flaws(base or _undo(file, head), grammar)), file.added)


def _came_from_elsewhere(flaw: Flaw, lines: Mapping[int, str], moved: Set[str]) -> bool:
    return all(lines.get(number, "").strip() in moved for number in flaw.lines)


def _one_for_each(flaws: Sequence[Flaw]) -> Iterable[Flaw]:
    """Values that meet in one line or one sink are fixed together."""
    seen: set[tuple[str, int]] = set()
    for flaw in sorted(flaws, key=lambda flaw: (-flaw.severity.rank, flaw.place)):
        marks = {(flaw.rule.id, flaw.place), (flaw.rule.id, flaw.line)}
        if seen.isdisjoint(marks):
            yield flaw
        seen |= marks


def _line(flaw: Flaw, file: FileChange, shown: dict[int, str]) -> int:
    """The line to fix or, if the diff does not show that one, the changed line that makes it dangerous."""
    if flaw.place in shown:
        return flaw.place
    return next((line for line in flaw.lines if line in file.added), flaw.place)


def _severity(flaw: Flaw, path: str) -> Severity | None:
    """Tests do unsafe things on purpose: there, only a confident match is mentioned, and it never blocks."""
    if not is_test(path):
        return flaw.severity
    return Severity.LOW if flaw.severity.reaches(Severity.HIGH) else None


def _evidence(flaw: Flaw) -> Message | None:
    taint = flaw.taint
    if taint is None:
        return None
    if taint.kind != INPUT:
        return text("The value serves as a secret on line {sink}.", sink=flaw.line)
    if taint.origin is Origin.ELSEWHERE:
        return text("A value that is not a constant reaches line {sink}.", sink=flaw.line)
    if taint.origin is Origin.PARAMETER:
        return text("A parameter from line {source} reaches line {sink}.", source=taint.line, sink=flaw.line)
    if taint.direct:
        return text("Request data from line {source} reaches line {sink}.", source=taint.line, sink=flaw.line)
    return text(
        "Request data from line {source} may reach line {sink}, through a function that was not examined.",
        source=taint.line,
        sink=flaw.line,
    )


def _what(flaw: Flaw) -> str:
    return flaw.taint.label if flaw.taint else flaw.sink


def _where(flaw: Flaw) -> str:
    return re.sub(r"\W", "", flaw.taint.before) + flaw.sink if flaw.taint else ""


_LIKENESSES: Sequence[Callable[[Flaw], Hashable]] = (
    lambda flaw: (flaw.function, _what(flaw), _where(flaw)),
    lambda flaw: (_what(flaw), _where(flaw)),  # It was moved, or its function renamed.
    lambda flaw: (flaw.function, _what(flaw)),  # The text around it was edited.
    lambda flaw: (flaw.function, _where(flaw)),  # A variable was renamed.
)


def _distinct(flaws: Iterable[Flaw]) -> list[Flaw]:
    """The worst for each value in each place, however many paths and sinks it goes on to."""
    worst: dict[Hashable, Flaw] = {}
    for flaw in sorted(flaws, key=lambda flaw: (-flaw.severity.rank, -flaw.line)):
        worst.setdefault((flaw.rule.id, flaw.place, _what(flaw)), flaw)
    return list(worst.values())


def _introduced(head: Sequence[Flaw], base: Sequence[Flaw], added: Set[int]) -> list[Flaw]:
    """Each old flaw excuses one like it that is no worse, on an unchanged line for choice. So a copy is new."""
    new = sorted(head, key=lambda flaw: (flaw.place in added, flaw.line in added, flaw.place))
    old = list(base)
    for likeness in _LIKENESSES:
        alike: dict[Hashable, list[Flaw]] = defaultdict(list)
        for flaw in old:
            alike[flaw.rule.id, likeness(flaw)].append(flaw)
        new = [flaw for flaw in new if not _excuse(flaw, alike[flaw.rule.id, likeness(flaw)])]
        old = [flaw for flaws in alike.values() for flaw in flaws]
    return new


def _excuse(flaw: Flaw, candidates: list[Flaw]) -> bool:
    for position in reversed(range(len(candidates))):
        if candidates[position].severity.reaches(flaw.severity):
            del candidates[position]
            return True
    return False


_OPENERS = {")": "(", "]": "[", "}": "{"}
_CLOSERS = {opener: closer for closer, opener in _OPENERS.items()}
_BRACKET = re.compile(r""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|//.*|([][(){}])""")
_DEFINITION = re.compile(r"\s*(async def|def|func|(export )?(async )?function|public|private|protected)\b[^=]*\(.*\)")
_CLAUSE = re.compile(r"(?<!\S)(else|elif|except|finally)\b.*:")
_IMPORT = re.compile(r"(import .*[^({,\s]|from \S+ import [^(]+|(const|var|let) .*= require\(.*)$")


def _undo(file: FileChange, head: str) -> str:
    """The file as it was, from what it is now and the hunks."""
    kept = [line for number, line in enumerate(head.split("\n"), 1) if number not in file.added]
    removed = {line.old: line.text for line in file.lines() if line.sign == "-"}
    rest = iter(kept)
    return "\n".join(removed[at] if at in removed else next(rest, "") for at in range(1, len(kept) + len(removed) + 1))


def _flaws_in_hunks(file: FileChange, side: Side, grammar: str) -> Iterator[Flaw]:
    """Each hunk is mended into something that parses, and checked by itself."""
    imports = [line.text for line in file.lines() if line.number(side) and _IMPORT.match(line.text)][:50]
    for hunk in file.hunks:
        numbers = [number for line in hunk.lines if (number := line.number(side))]
        if numbers:
            opening, body = _mended(hunk, side, grammar)
            before = [] if numbers[0] == 1 else [*imports, opening]
            for flaw in find_flaws("\n".join([*before, body]), grammar):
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
