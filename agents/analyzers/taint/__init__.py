"""Flaws in code: injections, weak cryptography and unsafe settings, found on syntax trees without a model."""

from collections.abc import Iterable, Mapping, Sequence, Set

from agents.analyzers.rule import Rule
from agents.analyzers.taint import catalog, fragments
from agents.analyzers.taint.flow import MAX_LINE_LENGTH, find_flaws
from agents.analyzers.taint.new_flaws import distinct, introduced
from agents.analyzers.taint.sinks import Flaw
from agents.analyzers.taint.values import INPUT, Origin
from agents.files.kinds import is_test
from agents.files.syntax import language_of
from agents.types.change import FileChange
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
    flaws = distinct(fragments.find_flaws(file, "right", grammar) if head is None else find_flaws(head, grammar))
    if not flaws or file.status == "added":
        return flaws
    if head is None:
        return introduced(flaws, distinct(fragments.find_flaws(file, "left", grammar)), file.added)
    return introduced(flaws, distinct(find_flaws(base or fragments.undo(file, head), grammar)), file.added)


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
