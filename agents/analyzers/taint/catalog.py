"""Loads the data files, and looks up dotted names in them.

`languages/` describes each grammar and its frameworks, and `rules/` has one file for each rule.

The pattern `os.system` matches any name with that ending, and `^eval` only that exact name. `{a,b}` gives
alternatives. `*` stands for any characters before the last word or, alone, for any name. Names omit call brackets:
`Runtime.getRuntime().exec` is `Runtime.getRuntime.exec`.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from agents.analyzers.types import Rule
from config.fields import Severity

T = TypeVar("T")

ANY = "*"


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern on first use, and keeps it. The rules have more patterns than `re`'s own cache holds."""
    return re.compile(pattern)


def expand(patterns: str) -> Iterator[str]:
    """Splits a list of patterns at white space, except after a comma, and expands each `{a,b}`."""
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


class PatternIndex(Generic[T]):
    """Maps name patterns to items. It is indexed by each pattern's last word, so most names cost one look-up."""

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
        """Yields the items that code made of these words could match, each with the words that its pattern needs."""
        for word in self._by_word.keys() & words:
            for pattern, item in self._by_word[word]:
                if all(map(words.__contains__, needed := _words(pattern))):
                    yield needed, item


LANGUAGES = {
    "python": "python", "javascript": "javascript", "typescript": "javascript", "tsx": "javascript",
    "java": "java", "go": "go", "ruby": "ruby", "php": "php", "csharp": "csharp",
}  # fmt: skip
"""The name of the file in `languages/` for each of ast-grep's grammars."""

INPUT = "input"
"""The kind of taint that most rules track: data that an outsider may control."""

_FOLDER = Path(__file__).parent


@dataclass(frozen=True, eq=False)
class CallPattern:
    """A source, sink, sanitiser or check of one rule. Its fields are those of an entry in a rule's file."""

    rule: Rule
    tracks: str
    """`input` by default, the rule's id for its own sources, or empty if the call or setting is itself the flaw."""
    call: str = ""
    """Patterns for what is called."""
    set: str = ""
    """Patterns for what is assigned to, defined as a function or given as an option."""
    read: str = ""
    """Patterns for a field that is a sanitiser, such as `Path.name`."""
    returns: bool = False
    """Whether a `return` is a sink."""
    argument: str = "0"
    """Where the value arrives: keywords, positions, `1:` (from there on), `self` or `*`."""
    when: Mapping[str, str] = field(default_factory=dict)
    """Regular expressions that must all match, by argument or by `@name`, `@header`, `@body` or `@file`."""
    unless: Mapping[str, str] = field(default_factory=dict)
    """Like `when`, but none may match."""
    severity: str = ""
    """Replaces the rule's severity."""
    escalate: Mapping[str, str] = field(default_factory=dict)
    """Changes the severity, by regular expressions for the function's text."""
    label: str = ""
    """A regular expression for how the value was reached, such as `request.form.password`."""
    after: str = ""
    """A regular expression that the text in front of the value must match."""
    not_after: str = ""
    """Like `after`, but it must not match."""
    built: bool = False
    """Whether the value must have been concatenated."""
    direct: bool = False
    """Whether a value that has been through an unknown function is left out."""
    suspect: str | None = None
    """A regular expression for the text in front that makes a mere parameter medium."""
    confident: str = ""
    """Like `suspect`, but it makes the parameter high."""
    fragile: str | None = None
    """A regular expression for the text in front that makes any concatenated value medium."""
    hints: Sequence[str] = ()
    """Regular expressions for the file in lower case. With no request data and no hint, the file is not parsed."""
    refuses: bool = False
    """Whether the check holds for bad input, and not for good."""
    quoted: bool = False
    """Whether the sanitiser protects only inside quotes."""


@dataclass(frozen=True)
class Handler:
    """Parameters that a framework fills from the request."""

    marker: str
    on: str = "function"
    unless: str = "(?!)"
    converted: str = ""
    """Matches, in the function's header, the parameters that the router has already converted to a safe type."""


@dataclass(frozen=True)
class Language:
    grammar: Mapping[str, str]
    rewrites: Sequence[Sequence[str]]
    """Patterns for syntax that the engine cannot read, each with the code that replaces it."""
    words: Mapping[str, str]
    """Regular expressions for the names that mean the same in any program: `plain_type`, `validator`, and so on."""
    handlers: Sequence[Handler]
    requests: PatternIndex[bool]
    effects: PatternIndex[str]
    sources: PatternIndex[CallPattern]
    sinks: PatternIndex[CallPattern]
    settings: PatternIndex[CallPattern]
    returns: Sequence[CallPattern]
    sanitizers: PatternIndex[CallPattern]
    sanitized_fields: PatternIndex[CallPattern]
    checks: PatternIndex[CallPattern]
    dangerous: Mapping[str, str]
    """For each rule, a pattern for the dangerous text. Code that rejects this text makes its input safe."""
    escaped: Mapping[str, str]
    """For each rule, a pattern for the text to escape. Code that replaces this text makes its input safe."""

    def means(self, meaning: str, name: str) -> bool:
        """Whether a name in the code matches the entry `meaning` of `words`."""
        return _is_like(self.words[meaning], name)


@lru_cache(maxsize=8192)
def _is_like(pattern: str, name: str) -> bool:
    return bool(regex(pattern).search(name))


@cache
def rule_files() -> Mapping[Rule, Mapping[str, Any]]:
    files = {path.stem: _read(path) for path in sorted(_FOLDER.glob("rules/*.toml"))}
    return {
        Rule(name, data["cwe"], data["title"], " ".join(data["advice"].split()), Severity(data["severity"])): data
        for name, data in files.items()
    }


@cache
def language(name: str) -> Language:
    common, own = _read(_FOLDER / "languages/common.toml"), _read(_FOLDER / f"languages/{name}.toml")
    sinks = list(_call_patterns(name, "sinks"))
    return Language(
        grammar=own["grammar"],
        rewrites=own.get("rewrites", ()),
        words=common["words"],
        handlers=[Handler(**handler) for handler in own.get("handlers", ())],
        requests=PatternIndex([(own["requests"], True)]),
        effects=PatternIndex(
            (patterns, effect) for data in (own, common) for effect, patterns in data["effects"].items()
        ),
        sources=PatternIndex((pattern.call, pattern) for pattern in _call_patterns(name, "sources")),
        sinks=PatternIndex((pattern.call, pattern) for pattern in sinks),
        settings=PatternIndex((pattern.set, pattern) for pattern in sinks),
        returns=[pattern for pattern in sinks if pattern.returns],
        sanitizers=PatternIndex((pattern.call, pattern) for pattern in _call_patterns(name, "sanitizers")),
        sanitized_fields=PatternIndex((pattern.read, pattern) for pattern in _call_patterns(name, "sanitizers")),
        checks=PatternIndex((pattern.call, pattern) for pattern in _call_patterns(name, "checks")),
        dangerous={rule.id: data["dangerous"] for rule, data in rule_files().items() if "dangerous" in data},
        escaped={rule.id: data["escaped"] for rule, data in rule_files().items() if "escaped" in data},
    )


def _call_patterns(language: str, role: str) -> Iterator[CallPattern]:
    for rule, data in rule_files().items():
        if language not in data:
            continue
        shared = {"tracks": INPUT, **data.get("defaults", {})}
        for section in (data.get("any", {}), data[language]):
            entries = section.get(role, [])
            for entry in [{"call": entries}] if isinstance(entries, str) else entries:
                yield CallPattern(
                    rule, **{**shared, **data.get("shapes", {}).get(entry.get("like"), {}), **_own(entry)}
                )


def _own(entry: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key != "like"}


@cache
def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text("utf-8"))
