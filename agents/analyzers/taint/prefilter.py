"""Tells from its words alone whether code could hold a flaw. Most files are never parsed, most functions never run."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property

from agents.analyzers.taint.catalog import CallPattern, Language
from agents.analyzers.taint.patterns import regex
from agents.analyzers.taint.tree import Function, words_of
from agents.analyzers.taint.values import INPUT

Phrases = set[tuple[str, ...]]
"""Code mentions a phrase if it has all of its words."""

_USES = (".{}", "{}(", "({})", "{}<", "{}=", "{} =", "{}:", "{} as ")
_ACCESSOR = 1000
"""The most characters in a function whose callers count as reading what it reads."""


class Prefilter:
    def __init__(self, source: str, language: Language) -> None:
        self._source = source
        self._aliases: Mapping[str, Set[str]] = {}
        self._vocabularies: dict[Function, set[str]] = {}
        self._hints: dict[str, bool] = {}
        words = words_of(source)
        sinks = [*language.sinks.mentioned(words), *language.settings.mentioned(words)]
        self._markers = [handler.marker for handler in language.handlers if regex(handler.marker).search(source)]
        self._requests: Phrases = {phrase for phrase, _ in language.requests.mentioned(words)}
        self._sinks: Phrases = {phrase for phrase, _ in sinks}
        self._enough: Phrases = {
            phrase for phrase, sink in sinks if self._needs_no_request(sink) and self._used(phrase)
        }
        self._enough |= {phrase for phrase, source in language.sources.mentioned(words) if self._is_hinted(source)}

    def __bool__(self) -> bool:
        return bool(self._enough or self._markers or (self._sinks and self._requests))

    def _needs_no_request(self, sink: CallPattern) -> bool:
        takes_parameters = sink.tracks == INPUT and (sink.suspect is not None or sink.confident)
        return bool(takes_parameters or not sink.tracks) and self._is_hinted(sink)

    def _is_hinted(self, match: CallPattern) -> bool:
        return not match.hints or any(map(self._has, match.hints))

    def _used(self, phrase: Sequence[str]) -> bool:
        """A file that imports `os` and says "system" in a comment does not use `os.system`."""
        return len(phrase) < 2 or any(form.format(phrase[-1]) in self._source for form in _USES)

    def _has(self, hint: str) -> bool:
        if hint not in self._hints:
            self._hints[hint] = bool(regex(hint).search(self._lowered))
        return self._hints[hint]

    @cached_property
    def _lowered(self) -> str:
        return self._source.lower()

    def learn(self, paths: Mapping[str, Iterable[str]], functions: Sequence[Function]) -> None:
        """An import or a field stands for the words of its path, and a function for what it mentions."""
        self._aliases = {name: words_of(" ".join(names)) for name, names in paths.items()}
        self._vocabularies.clear()
        named = [function for function in functions if function.name] if self._requests or self._markers else []
        accessors = [function for function in named if len(function.source) < _ACCESSOR]
        for phrases, candidates in ((self._requests, accessors), (self._sinks, named), (self._sinks, named)):
            phrases.update([(found.name,) for found in candidates if self._mentions(found, phrases)])

    def covers(self, function: Function) -> bool:
        """Whether a function that stands by itself is worth running."""
        return (
            self._mentions(function, self._enough)
            or (self.reads_request(function) and self._mentions(function, self._sinks))
            or any(regex(marker).search(function.header + function.source) for marker in self._markers)
        )

    def reads_request(self, function: Function) -> bool:
        return self._mentions(function, self._requests)

    def _mentions(self, function: Function, phrases: Phrases) -> bool:
        if not phrases:
            return False
        if function not in self._vocabularies:
            words = words_of(function.source)
            self._vocabularies[function] = words.union(*(self._aliases[name] for name in self._aliases.keys() & words))
        return any(map(self._vocabularies[function].issuperset, phrases))
