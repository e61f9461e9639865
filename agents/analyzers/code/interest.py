"""Tells from its words alone whether code could hold a flaw. Most files are never parsed, and most functions never run."""

from collections.abc import Iterable, Set

from agents.analyzers.code.catalog import Language, Match
from agents.analyzers.code.patterns import regex
from agents.analyzers.code.sinks import Judge
from agents.analyzers.code.tree import WORD, Function
from agents.analyzers.code.values import INPUT


class Interest:
    def __init__(self, source: str, language: Language, judge: Judge) -> None:
        words = set(WORD.findall(source))
        words.update(["backticks"] if "`" in source else [], ["echo"] if "<?=" in source else [])
        sinks = [*language.sinks.mentioned(words), *language.settings.mentioned(words)]
        self._markers = [handler.marker for handler in language.handlers if judge.mentions(handler.marker)]
        self._requests = {word for word, _ in language.requests.mentioned(words)}
        self._sinks = {word for word, _ in sinks} | ({"return"} if self._markers else set())
        self._enough = {word for word, sink in sinks if _needs_no_request(sink) and judge.mentions(sink.hint)}
        self._enough |= {word for word, _ in language.sources.mentioned(words)}

    def __bool__(self) -> bool:
        return bool(self._enough or (self._sinks and (self._requests or self._markers)))

    def learn(self, name: str, path: str) -> None:
        """An alias is as interesting as what it stands for."""
        for words in (self._requests, self._sinks, self._enough):
            if path.rpartition(".")[2] in words:
                words.add(name)

    def spread(self, functions: Iterable[Function]) -> None:
        """So is a function that calls, or calls what calls, something interesting."""
        named = [function for function in functions if function.name] if self._requests or self._markers else []
        for words in (self._requests, self._sinks) * 2:
            words.update([function.name for function in named if _mentions(function, words)])

    def reads_request(self, function: Function) -> bool:
        return _mentions(function, self._requests) or any(
            regex(marker).search(function.header) for marker in self._markers
        )

    def has_sink(self, function: Function) -> bool:
        return _mentions(function, self._sinks) or _mentions(function, self._enough)

    def covers(self, function: Function) -> bool:
        return _mentions(function, self._enough) or (self.has_sink(function) and self.reads_request(function))


def _needs_no_request(sink: Match) -> bool:
    return not sink.tracks or (sink.tracks == INPUT and (sink.suspect is not None or bool(sink.confident)))


def _mentions(function: Function, words: Set[str]) -> bool:
    return bool(words) and (not words.isdisjoint(function.words) or ("backticks" in words and "`" in function.source))
