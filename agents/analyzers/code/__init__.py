"""Flaws in code: injections, weak cryptography and unsafe settings, found on syntax trees without a model."""

from collections.abc import Iterable, Sequence

from agents.analyzers.code import catalog, fragments
from agents.analyzers.code.flow import find_flaws
from agents.analyzers.code.novelty import distinct, introduced
from agents.analyzers.code.sinks import Flaw
from agents.analyzers.code.values import INPUT, Origin
from agents.analyzers.paths import is_test
from agents.analyzers.rule import Rule
from agents.change import FileChange
from agents.finding import Finding
from agents.syntax import language_of
from agents.wording import Text, phrasebook, text
from config.severity import Severity


def rules() -> Iterable[Rule]:
    return catalog.rule_files().keys()


def check(file: FileChange, head: str | None, base: str | None, language: str) -> list[Finding]:
    """The flaws that this change brings to one file, worded in `language`. Without `head`, the hunks are read."""
    grammar = language_of(file.path)
    if grammar not in catalog.LANGUAGES or file.status == "deleted":
        return []
    flaws = distinct(fragments.find_flaws(file, "right", grammar) if head is None else find_flaws(head, grammar))
    if flaws and file.status != "added":
        old = (
            fragments.find_flaws(file, "left", grammar)
            if head is None
            else find_flaws(base or fragments.undo(file, head), grammar)
        )
        flaws = introduced(flaws, distinct(old), file.added)
    if not flaws:
        return []
    shown = {line.new: line.text for line in file.lines() if line.new}
    lines = shown if head is None else dict(enumerate(head.split("\n"), 1))
    findings = []
    for flaw in _one_for_each(flaws):
        line = _line(flaw, file, shown)
        if severity := _severity(flaw, file.path):
            evidence = _evidence(flaw)
            said = evidence.render(phrasebook(language)) if evidence else ""
            findings.append(
                flaw.rule.finding(file.path, line, lines.get(line, ""), language, severity=severity, evidence=said)
            )
    return sorted(findings, key=lambda finding: finding.line)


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
    lines = (flaw.line, flaw.taint.line if flaw.taint else 0)
    return next((line for line in lines if line in file.added), flaw.place)


def _severity(flaw: Flaw, path: str) -> Severity | None:
    """Tests do unsafe things on purpose: there, only a confident match is mentioned, and it never blocks."""
    if not is_test(path):
        return flaw.severity
    return Severity.LOW if flaw.severity.reaches(Severity.HIGH) else None


def _evidence(flaw: Flaw) -> Text | None:
    taint = flaw.taint
    if taint is None:
        return None
    if taint.kind != INPUT:
        return text("It comes from line {source} and is used on line {sink}.", source=taint.line, sink=flaw.line)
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
