"""Reads the data files: `languages/` has each grammar and its frameworks, and `rules/` has a file for each rule."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from agents.analyzers.rule import Rule
from agents.analyzers.taint.patterns import Table
from agents.analyzers.taint.values import INPUT
from config.fields import Severity

LANGUAGES = {
    "python": "python", "javascript": "javascript", "typescript": "javascript", "tsx": "javascript",
    "java": "java", "go": "go", "ruby": "ruby", "php": "php", "csharp": "csharp",
}  # fmt: skip
"""The data that serves each of ast-grep's grammars."""

_FOLDER = Path(__file__).parent


@dataclass(frozen=True, eq=False)
class CallPattern:
    """A source, sink, sanitiser or check of one rule. docs/code-rules.md explains the fields."""

    rule: Rule
    tracks: str
    """The kind of taint that matters. Without one, the call or the setting is itself the flaw."""
    call: str = ""
    set: str = ""
    read: str = ""
    returns: bool = False
    argument: str = "0"
    when: Mapping[str, str] = field(default_factory=dict)
    unless: Mapping[str, str] = field(default_factory=dict)
    severity: str = ""
    escalate: Mapping[str, str] = field(default_factory=dict)
    label: str = ""
    after: str = ""
    not_after: str = ""
    built: bool = False
    direct: bool = False
    suspect: str | None = None
    confident: str = ""
    hints: Sequence[str] = ()
    refuses: bool = False
    quoted: bool = False


@dataclass(frozen=True)
class Handler:
    """Parameters that a framework fills from the request."""

    marker: str
    on: str = "function"
    unless: str = "(?!)"
    converted: str = ""
    """Finds, in the function's header, the names of those that the router has already made harmless."""


@dataclass(frozen=True)
class Language:
    grammar: Mapping[str, str]
    rewrites: Sequence[Sequence[str]]
    """Patterns for what the engine cannot read as it stands, each with the code to read in its place."""
    words: Mapping[str, str]
    """Regular expressions for the names that mean the same in any program: `plain_type`, `validator`, and so on."""
    handlers: Sequence[Handler]
    requests: Table[bool]
    effects: Table[str]
    sources: Table[CallPattern]
    sinks: Table[CallPattern]
    settings: Table[CallPattern]
    returns: Sequence[CallPattern]
    sanitizers: Table[CallPattern]
    sanitized_fields: Table[CallPattern]
    checks: Table[CallPattern]
    dangerous: Mapping[str, str]
    """By rule, the text that code makes its input safe by refusing."""
    escaped: Mapping[str, str]
    """By rule, the text that code makes its input safe by replacing."""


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
    sinks = list(_matches(name, "sinks"))
    return Language(
        grammar=own["grammar"],
        rewrites=own.get("rewrites", ()),
        words=common["words"],
        handlers=[Handler(**handler) for handler in own.get("handlers", ())],
        requests=Table([(own["requests"], True)]),
        effects=Table((patterns, effect) for data in (own, common) for effect, patterns in data["effects"].items()),
        sources=Table((match.call, match) for match in _matches(name, "sources")),
        sinks=Table((match.call, match) for match in sinks),
        settings=Table((match.set, match) for match in sinks),
        returns=[match for match in sinks if match.returns],
        sanitizers=Table((match.call, match) for match in _matches(name, "sanitizers")),
        sanitized_fields=Table((match.read, match) for match in _matches(name, "sanitizers")),
        checks=Table((match.call, match) for match in _matches(name, "checks")),
        dangerous={rule.id: data["dangerous"] for rule, data in rule_files().items() if "dangerous" in data},
        escaped={rule.id: data["escaped"] for rule, data in rule_files().items() if "escaped" in data},
    )


def _matches(language: str, role: str) -> Iterator[CallPattern]:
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
