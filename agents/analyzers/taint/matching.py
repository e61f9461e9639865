"""Matches code against the rules: first cheaply by its words, then exactly at each call.

The first step is why most files are never parsed, and most functions are never run.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from math import inf

from cachetools import Cache, cachedmethod

from agents.analyzers.taint.catalog import INPUT, CallPattern, Language, regex
from agents.analyzers.taint.control import VariableScope
from agents.analyzers.taint.effects import Site
from agents.analyzers.taint.tree import Function, words_of
from agents.analyzers.taint.values import (
    EVERY_RULE,
    FAILED_TEST,
    GAP,
    IN_QUOTES,
    PASSED_TEST,
    Origin,
    Taint,
    Value,
    concatenate,
    flat,
)
from agents.analyzers.types import Rule
from config.fields import Severity

Phrases = set[tuple[str, ...]]
"""Groups of words. Code mentions a phrase if it contains all of its words."""

_USES = (".{}", "{}(", "({})", "{}<", "{}=", "{} =", "{}:", "{} as ")
_MAX_ACCESSOR_CHARACTERS = 1000
"""Calling a function shorter than this many characters counts as reading the request or using a sink, if it does."""


class Prefilter:
    """Decides from its words alone whether code could have a flaw. False for a file that need not be parsed."""

    def __init__(self, source: str, language: Language) -> None:
        self._source = source
        self._aliases: Mapping[str, Set[str]] = {}
        self._vocabularies: Cache[Hashable, set[str]] = Cache(inf)
        self._hints: Cache[Hashable, bool] = Cache(inf)
        words = words_of(source)
        sinks = [*language.sinks.mentioned(words), *language.settings.mentioned(words)]
        self._markers = [handler.marker for handler in language.handlers if regex(handler.marker).search(source)]
        self._requests: Phrases = {phrase for phrase, _ in language.requests.mentioned(words)}
        self._sinks: Phrases = {phrase for phrase, _ in sinks}
        self._sufficient: Phrases = {
            phrase for phrase, sink in sinks if self._needs_no_request(sink) and self._used(phrase)
        }
        self._sufficient |= {phrase for phrase, source in language.sources.mentioned(words) if self._is_hinted(source)}

    def __bool__(self) -> bool:
        return bool(self._sufficient or self._markers or (self._sinks and self._requests))

    def _needs_no_request(self, sink: CallPattern) -> bool:
        takes_parameters = sink.tracks == INPUT and (sink.confident or (sink.suspect, sink.fragile) != (None, None))
        return bool(takes_parameters or not sink.tracks) and self._is_hinted(sink)

    def _is_hinted(self, match: CallPattern) -> bool:
        return not match.hints or any(map(self._has, match.hints))

    def _used(self, phrase: Sequence[str]) -> bool:
        """Whether the last word is used as code. `import os` and "system" in a comment do not make `os.system`."""
        return len(phrase) < 2 or any(form.format(phrase[-1]) in self._source for form in _USES)

    @cachedmethod(lambda self: self._hints)
    def _has(self, hint: str) -> bool:
        return bool(regex(hint).search(self._lowered))

    @cached_property
    def _lowered(self) -> str:
        return self._source.lower()

    def learn(self, paths: Mapping[str, Iterable[str]], functions: Sequence[Function]) -> None:
        """Adds indirect mentions. Naming an import, a field or a function mentions what its path or its body does."""
        self._aliases = {name: words_of(" ".join(names)) for name, names in paths.items()}
        self._vocabularies.clear()
        named = [function for function in functions if function.name]
        short = [function for function in named if len(function.source) < _MAX_ACCESSOR_CHARACTERS]
        callees = named if self._requests or self._markers else []
        groups = (self._requests, short), (self._sufficient, short), (self._sinks, callees), (self._sinks, callees)
        for phrases, candidates in groups:
            phrases.update([(found.name,) for found in candidates if self._mentions(found, phrases)])

    def covers(self, function: Function) -> bool:
        """Whether the function is worth running on its own."""
        return (
            self._mentions(function, self._sufficient)
            or (self.reads_request(function) and self._mentions(function, self._sinks))
            or any(regex(marker).search(function.header + function.source) for marker in self._markers)
        )

    def reads_request(self, function: Function) -> bool:
        return self._mentions(function, self._requests)

    def _mentions(self, function: Function, phrases: Phrases) -> bool:
        return bool(phrases) and any(map(self._vocabulary(function).issuperset, phrases))

    @cachedmethod(lambda self: self._vocabularies)
    def _vocabulary(self, function: Function) -> set[str]:
        words = words_of(function.source)
        return words.union(*(self._aliases[name] for name in self._aliases.keys() & words))


@dataclass(frozen=True)
class Flaw:
    rule: Rule
    severity: Severity
    line: int
    """The line of the sink."""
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
        """The line to fix, the sink's line and the source's line."""
        return [self.place, self.line, (self.taint and self.taint.line) or self.line]


class CallMatcher:
    """Checks a pattern's conditions at one call, and rates the values that reach a sink."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._searched: Cache[Hashable, bool] = Cache(inf)

    def applies(self, match: CallPattern, site: Site, function: Function | None) -> bool:
        def holds(condition: tuple[str, str]) -> bool:
            return self._holds(*condition, site, function)

        return all(map(holds, match.when.items())) and not any(map(holds, match.unless.items()))

    @cachedmethod(lambda self: self._searched)
    def _mentions(self, pattern: str, function: Function | None) -> bool:
        """Whether the pattern occurs in the function or, without one, in the file."""
        return bool(regex(pattern).search(function.source if function else self._source))

    def _holds(self, subject: str, pattern: str, site: Site, function: Function | None) -> bool:
        match subject:
            case "@file" | "@body":
                return self._mentions(pattern, function if subject == "@body" else None)
            case "@header":
                texts: Sequence[str] = [function.header] if function else []
            case "@name":
                texts = site.names
            case _:
                texts = [text for value in site.select(subject) for text in _spellings(value)]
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
        taints = scope.apply_checks(flat(values[0]) if len(values) == 1 else concatenate(values, between=GAP)).taints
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
    """Rates a taint at a sink. It is high only if it is surely external, or is where only a constant belongs."""
    full = Severity(sink.severity or sink.rule.severity)
    if not taint.cleared.isdisjoint((PASSED_TEST, FAILED_TEST)):
        full = _at_most(Severity.MEDIUM, full)
    confident = bool(sink.confident and regex(sink.confident).search(taint.before))
    if taint.origin is Origin.SOURCE and taint.direct:
        return full
    if confident and (taint.origin is Origin.SOURCE or (taint.origin is Origin.PARAMETER and taint.direct)):
        return _at_most(Severity.HIGH, full)
    suspect = sink.suspect is not None and regex(sink.suspect).search(taint.before)
    if confident or taint.origin is Origin.SOURCE or (suspect and taint.origin is Origin.PARAMETER and taint.direct):
        return _at_most(Severity.MEDIUM, full)
    fragile = sink.fragile is not None and regex(sink.fragile).search(taint.before)
    return _at_most(Severity.MEDIUM, full) if fragile and taint.joined else None


def _at_most(limit: Severity, severity: Severity) -> Severity:
    return limit if severity.reaches(limit) else severity
