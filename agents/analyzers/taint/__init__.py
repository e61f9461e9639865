"""Finds the injections, weak cryptography and unsafe settings that a change introduces, without a model.

This module runs `interpreter` on both versions of a file, or on its hunks, and reports the flaws that are new.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set

from agents.analyzers.taint import catalog
from agents.analyzers.taint.catalog import INPUT
from agents.analyzers.taint.hunks import flaws_in_hunks, rebuild_base
from agents.analyzers.taint.interpreter import MAX_LINE_LENGTH, find_flaws
from agents.analyzers.taint.matching import Flaw
from agents.analyzers.taint.values import Origin
from agents.analyzers.types import Rule
from agents.files.kinds import is_sample, is_test, language_of
from agents.types.change import FileChange
from agents.types.finding import Finding
from agents.types.message import Message, text, translations
from config.fields import Severity

_DATABASE_SETUP = re.compile(r"(?i)(?:^|/)(?:\w*migrations|migrate|seed(?:er)?s|factories)(?:/|\.\w+$)")


def rules() -> Iterable[Rule]:
    return catalog.rule_files().keys()


def check(
    file: FileChange, head: str | None, base: str | None, language: str, *, moved: Set[str] = frozenset()
) -> list[Finding]:
    """Returns the flaws that the change introduces in one file, worded in `language`.

    Without `head`, only the hunks are read. `moved` holds the stripped lines that the change removes from other files.
    """
    first_line = head or next((line.text for line in file.lines() if line.new == 1), "")
    grammar = language_of(file.path, first_line)
    if grammar not in catalog.LANGUAGES or file.status == "deleted":
        return []
    flaws = _new_flaws(file, head, base, grammar)
    if not flaws:
        return []
    shown = {line.new: line.text for line in file.lines() if line.new}
    lines = shown if head is None else dict(enumerate(head.split("\n"), 1))
    findings = []
    for flaw in _one_per_place([flaw for flaw in flaws if not _came_from_elsewhere(flaw, lines, moved)]):
        if severity := _severity(flaw, file.path):
            line, evidence = _line(flaw, file, shown), _evidence(flaw)
            wording = evidence.render(translations(language)) if evidence else ""
            quote = lines.get(line, "")
            findings.append(flaw.rule.finding(file.path, line, quote, language, severity=severity, evidence=wording))
    return sorted(findings, key=lambda finding: finding.line)


def has_overlong_line(grammar: str | None, lines: Iterable[str]) -> bool:
    """Whether the file has a line of code that is too long to check."""
    return grammar in catalog.LANGUAGES and max(map(len, lines), default=0) > MAX_LINE_LENGTH


def _new_flaws(file: FileChange, head: str | None, base: str | None, grammar: str) -> list[Flaw]:
    """Returns the head's flaws that the base does not have. The base is analyzed only if the head has a flaw."""
    flaws = _distinct(flaws_in_hunks(file, "right", grammar) if head is None else find_flaws(head, grammar))
    if not flaws or file.status == "added":
        return flaws
    if head is None:
        return _introduced(flaws, _distinct(flaws_in_hunks(file, "left", grammar)), file.added)
    return _introduced(flaws, _distinct(find_flaws(base or rebuild_base(file, head), grammar)), file.added)


def _came_from_elsewhere(flaw: Flaw, lines: Mapping[int, str], moved: Set[str]) -> bool:
    """Whether all of the flaw's lines were moved here from another file."""
    return all(lines.get(number, "").strip() in moved for number in flaw.lines)


def _one_per_place(flaws: Sequence[Flaw]) -> Iterable[Flaw]:
    """Keeps the worst flaw of each rule for each line or sink, because one fix covers them all."""
    seen: set[tuple[str, int]] = set()
    for flaw in sorted(flaws, key=lambda flaw: (-flaw.severity.rank, flaw.place)):
        marks = {(flaw.rule.id, flaw.place), (flaw.rule.id, flaw.line)}
        if seen.isdisjoint(marks):
            yield flaw
        seen |= marks


def _line(flaw: Flaw, file: FileChange, shown: dict[int, str]) -> int:
    """Returns the line to fix or, if that is outside the diff, the changed line that makes it dangerous."""
    if flaw.place in shown:
        return flaw.place
    return next((line for line in flaw.lines if line in file.added), flaw.place)


def _severity(flaw: Flaw, path: str) -> Severity | None:
    """Lowers the severity where code is unsafe on purpose or serves no outsider. None means no finding."""
    is_severe = flaw.severity.reaches(Severity.HIGH)
    if is_test(path):
        return Severity.LOW if is_severe else None
    return Severity.MEDIUM if is_severe and (is_sample(path) or _DATABASE_SETUP.search(path)) else flaw.severity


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


def _value_name(flaw: Flaw) -> str:
    return flaw.taint.label if flaw.taint else flaw.sink


def _sink_context(flaw: Flaw) -> str:
    return re.sub(r"\W", "", flaw.taint.before) + flaw.sink if flaw.taint else ""


_MATCH_KEYS: Sequence[Callable[[Flaw], Hashable]] = (
    lambda flaw: (flaw.function, _value_name(flaw), _sink_context(flaw)),
    lambda flaw: (_value_name(flaw), _sink_context(flaw)),  # It was moved, or its function renamed.
    lambda flaw: (flaw.function, _value_name(flaw)),  # The text around it was edited.
    lambda flaw: (flaw.function, _sink_context(flaw)),  # A variable was renamed.
)


def _distinct(flaws: Iterable[Flaw]) -> list[Flaw]:
    """Keeps the worst flaw for each value and line, however many paths and sinks the value reaches."""
    worst: dict[Hashable, Flaw] = {}
    for flaw in sorted(flaws, key=lambda flaw: (-flaw.severity.rank, -flaw.line)):
        worst.setdefault((flaw.rule.id, flaw.place, _value_name(flaw)), flaw)
    return list(worst.values())


def _introduced(head: Sequence[Flaw], base: Sequence[Flaw], added: Set[int]) -> list[Flaw]:
    """Returns the head's flaws that match none in the base.

    Each old flaw matches at most one similar flaw that is no worse, preferably on an unchanged line. So a copy is new.
    """
    new = sorted(head, key=lambda flaw: (flaw.place in added, flaw.line in added, flaw.place))
    old = list(base)
    for key in _MATCH_KEYS:
        alike: dict[Hashable, list[Flaw]] = defaultdict(list)
        for flaw in old:
            alike[flaw.rule.id, key(flaw)].append(flaw)
        new = [flaw for flaw in new if not _take_match(flaw, alike[flaw.rule.id, key(flaw)])]
        old = [flaw for flaws in alike.values() for flaw in flaws]
    return new


def _take_match(flaw: Flaw, candidates: list[Flaw]) -> bool:
    """Removes one candidate that is at least as severe as `flaw`, and says whether there was one."""
    for position in reversed(range(len(candidates))):
        if candidates[position].severity.reaches(flaw.severity):
            del candidates[position]
            return True
    return False
