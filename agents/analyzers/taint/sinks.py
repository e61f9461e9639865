"""Decides whether what arrives at a sink is a flaw, and how sure that is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agents.analyzers.rule import Rule
from agents.analyzers.taint.catalog import CallPattern
from agents.analyzers.taint.patterns import regex
from agents.analyzers.taint.scope import VariableScope
from agents.analyzers.taint.site import Site
from agents.analyzers.taint.tree import Function
from agents.analyzers.taint.values import EVERY_RULE, GAP, IN_QUOTES, INPUT, Origin, Taint, Value, concatenate, flat
from config.fields import Severity


@dataclass(frozen=True)
class Flaw:
    rule: Rule
    severity: Severity
    line: int
    """Of the sink."""
    sink: str
    function: str
    taint: Taint | None = None

    @property
    def place(self) -> int:
        """The line that a person would fix."""
        if self.taint and self.taint.kind != INPUT:
            return self.taint.line
        return (self.taint and self.taint.joined) or self.line

    @property
    def lines(self) -> list[int]:
        """That line, the sink's and the source's."""
        return [self.place, self.line, (self.taint and self.taint.line) or self.line]


class Judge:
    def __init__(self, source: str) -> None:
        self._source = source
        self._searched: dict[tuple[str, Function | None], bool] = {}

    def applies(self, match: CallPattern, site: Site, function: Function | None) -> bool:
        def holds(condition: tuple[str, str]) -> bool:
            return self._holds(*condition, site, function)

        return all(map(holds, match.when.items())) and not any(map(holds, match.unless.items()))

    def _mentions(self, pattern: str, function: Function | None = None) -> bool:
        if (pattern, function) not in self._searched:
            self._searched[pattern, function] = bool(
                regex(pattern).search(function.source if function else self._source)
            )
        return self._searched[pattern, function]

    def _holds(self, analyzed: str, pattern: str, site: Site, function: Function | None) -> bool:
        match analyzed:
            case "@file" | "@body":
                return self._mentions(pattern, function if analyzed == "@body" else None)
            case "@header":
                texts: Sequence[str] = [function.header] if function else []
            case "@name":
                texts = site.names
            case _:
                texts = [text for value in site.select(analyzed) for text in _spellings(value)]
        return any(map(regex(pattern).search, texts))

    def flaws(self, sink: CallPattern, site: Site, function: Function | None, scope: VariableScope) -> Iterator[Flaw]:
        name = function.name if function else ""
        if not sink.tracks:
            if self.applies(sink, site, function):
                raised = [level for level, pattern in sink.escalate.items() if self._mentions(pattern, function)]
                level = Severity(raised[-1] if raised else sink.severity or sink.rule.severity)
                yield Flaw(sink.rule, level, site.node.line, site.word, name)
            return
        values = site.select(sink.argument)
        taints = scope.vetted(flat(values[0]) if len(values) == 1 else concatenate(values, between=GAP)).taints
        rated = [(taint, severity) for taint in taints if _reaches(taint, sink) and (severity := _rate(taint, sink))]
        if rated and self.applies(sink, site, function):
            yield from (Flaw(sink.rule, severity, site.node.line, site.word, name, taint) for taint, severity in rated)


def _spellings(value: Value) -> list[str]:
    return [flat(value).text, *value.names, *(name for entry in value.entries.values() for name in entry.names)]


def _reaches(taint: Taint, sink: CallPattern) -> bool:
    return (
        taint.kind == sink.tracks
        and (taint.kind != INPUT or taint.cleared.isdisjoint((EVERY_RULE, sink.rule.id)))
        and not (sink.rule.id + IN_QUOTES in taint.cleared and _is_quoted(taint))
        and (taint.direct or not sink.direct)
        and bool(taint.joined or not sink.built)
        and bool(regex(sink.label).search(taint.label) and regex(sink.after).search(taint.before))
        and not (sink.not_after and regex(sink.not_after).search(taint.before))
    )


def _is_quoted(taint: Taint) -> bool:
    return any(taint.before.count(quote) % 2 for quote in "'\"")


def _rate(taint: Taint, sink: CallPattern) -> Severity | None:
    """High or above only for what surely comes from outside, or stands where nothing but a constant should."""
    full = Severity(sink.severity or sink.rule.severity)
    confident = bool(sink.confident and regex(sink.confident).search(taint.before))
    if taint.origin is Origin.SOURCE and taint.direct:
        return full
    if confident and (taint.origin is Origin.SOURCE or (taint.origin is Origin.PARAMETER and taint.direct)):
        return _at_most(Severity.HIGH, full)
    suspect = sink.suspect is not None and regex(sink.suspect).search(taint.before)
    if confident or taint.origin is Origin.SOURCE or (suspect and taint.origin is Origin.PARAMETER and taint.direct):
        return _at_most(Severity.MEDIUM, full)
    return None


def _at_most(limit: Severity, severity: Severity) -> Severity:
    return limit if severity.reaches(limit) else severity
