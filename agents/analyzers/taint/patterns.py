"""Patterns for dotted names, as the data files write them.

`os.system` matches any name that ends so, and `^eval` only that very name. `{a,b}` gives alternatives, and `*` stands
for any characters before the last word, or alone for any name. Calls leave no trace in a name:
`Runtime.getRuntime().exec` is `Runtime.getRuntime.exec`.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cache
from typing import Generic, TypeVar

T = TypeVar("T")

ANY = "*"


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiled on first use: a run needs few of them, and there are more than `re` keeps."""
    return re.compile(pattern)


def expand(patterns: str) -> Iterator[str]:
    """White space parts patterns, except after a comma."""
    for pattern in re.sub(r",\s+", ",", patterns).split():
        yield from _alternatives(pattern)


def _alternatives(pattern: str) -> list[str]:
    before, brace, rest = pattern.partition("{")
    if not brace:
        return [pattern]
    options, _, after = rest.partition("}")
    return [before + option + ending for ending in _alternatives(after) for option in options.split(",")]


def _matches(pattern: str, name: str) -> bool:
    if ANY in pattern:
        start = "" if pattern.startswith("^") else r"(?:.*\.)?"
        return bool(regex(start + ".*".join(map(re.escape, pattern.lstrip("^").split(ANY)))).fullmatch(name))
    return f"^{name}" == pattern or f".{name}".endswith(f".{pattern}")


@cache
def _words(pattern: str) -> tuple[str, ...]:
    return tuple(word for word in pattern.lstrip("^").split(".") if ANY not in word)


class Table(Generic[T]):
    """Things by pattern, filed under the pattern's last word so that most names cost one look-up."""

    def __init__(self, entries: Iterable[tuple[str, T]]) -> None:
        self._by_word: dict[str, list[tuple[str, T]]] = defaultdict(list)
        for patterns, item in entries:
            for pattern in expand(patterns):
                self._by_word[pattern.rpartition(".")[2].lstrip("^")].append((pattern, item))
        self._for_any = [item for _, item in self._by_word.pop(ANY, ())]

    def find(self, names: Iterable[str]) -> list[T]:
        found = []
        for name in names:
            for pattern, item in self._by_word.get(name.rpartition(".")[2], ()):
                if _matches(pattern, name):
                    found.append(item)
        return found + self._for_any

    def mentioned(self, words: Set[str]) -> Iterator[tuple[tuple[str, ...], T]]:
        """What code with only these words in it could match, each with the words that it takes."""
        for word in self._by_word.keys() & words:
            for pattern, item in self._by_word[word]:
                if all(map(words.__contains__, needed := _words(pattern))):
                    yield needed, item
