"""Keeps account of another bot's settings, so that each is either carried over or named."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import yaml
from pydantic import ValidationError

from agents.files.skips import LOCK_FILES, is_lock_file
from bot.render.escape import one_line
from config import RepoConfig
from config.fields import Patterns, alternatives, cause_of
from config.repo import MAX_INSTRUCTIONS, MAX_PATH_RULES

NO_SUCH_SETTING = "diffjury has no such setting"
LOCK_FILES_STAY = "no model reads a lock file, and ignoring one would turn off the checks of its packages"


class NotCarried(Exception):
    """A value has no equivalent. The message says why."""


class Conversion:
    """Builds our config from another bot's. `report` names every setting that was refused or never handled."""

    def __init__(self, settings: Mapping[str, Any], reasons: Mapping[str, str]) -> None:
        """`reasons` says why a setting is not carried over, by a regular expression for its name."""
        self.values: dict[str, Any] = {}
        self._left = list(_leaves(settings))
        self._reasons = reasons
        self._refused: list[tuple[str, str]] = []

    def each(self, key: str, carry: Callable[[Any], object]) -> None:
        """Calls `carry` with a setting's value, or with each item if that is a list."""
        for name, value in [leaf for leaf in self._left if leaf[0].lower() == key.lower()]:
            self._left.remove((name, value))
            for number, item in enumerate(value if isinstance(value, list) else [value], 1):
                try:
                    if item not in (None, ""):
                        carry(item)
                except NotCarried as error:
                    label = repr(item[:100]) if isinstance(item, str) else f"entry {number}"
                    self.refuse(f"{name} {label}" if isinstance(value, list) else name, str(error))

    def refuse(self, name: str, reason: str) -> None:
        self._refused.append((name, reason))

    def copy(self, key: str, ours: str, meanings: Mapping[str, Any] | None = None) -> None:
        """Carries a single value over, as it is or by its entry in `meanings`."""

        def carry(value: Any) -> None:
            if meanings and str(value).lower() not in meanings:
                raise NotCarried(f"expected {' or '.join(meanings)}")
            self.set(ours, meanings[str(value).lower()] if meanings else value)

        self.each(key, carry)

    def set(self, key: str, value: Any) -> None:
        value = _validated(key, value)
        section, name = self._place(key)
        if section.setdefault(name, value) != value:
            raise NotCarried(f"another value has already set {key}")

    def add(self, key: str, *items: Any, first: bool = False) -> None:
        """Adds to a list. It starts from the default, which a list in our config would otherwise replace."""
        valid = _validated(key, [*items])
        section, name = self._place(key)
        before = section.get(name, _at(RepoConfig().model_dump(mode="json"), key))
        new = [item for item in valid if item not in before]
        section[name] = [*new, *before] if first else [*before, *new]

    def instruct(self, words: Any, match: str | None = None) -> None:
        """Adds instructions, for some paths or for all. A long text takes several entries."""
        words = "\n".join(line.rstrip() for line in as_text(words).splitlines()).strip()
        before = self.values.get("instructions", "")
        if not match and len(joined := f"{before}\n\n{words}".strip()) <= MAX_INSTRUCTIONS:
            if words not in before:
                self.values["instructions"] = joined
            return
        parts = textwrap.wrap(words, MAX_INSTRUCTIONS, replace_whitespace=False, break_on_hyphens=False)
        if len(self.values.get("paths", ())) + len(parts) > MAX_PATH_RULES:
            raise NotCarried(f"paths may have {MAX_PATH_RULES} entries")
        self.add("paths", *({"match": match or "**", "instructions": part} for part in parts))

    def ignore(self, pattern: str, *taken_back: str) -> None:
        """Adds to `ignore`, unless that would turn off more than the other bot's reading."""
        [pattern] = _validated("ignore", [pattern])
        if not taken_back and all(map(Patterns([pattern]).matches, ("a", "b/c.d"))):
            raise NotCarried("every change would pass unread")
        others = [line for line in alternatives(pattern) if not _names_lock_files(line)]
        if others == alternatives(pattern):
            self.add("ignore", pattern, *taken_back, first=bool(taken_back))
            self._keep_lock_files(others)
            return
        if others:
            self.add("ignore", *others)
            self._keep_lock_files(others)
        raise NotCarried(LOCK_FILES_STAY)

    def _keep_lock_files(self, patterns: Sequence[str]) -> None:
        """Takes back the lock files that a pattern for a file type, such as `*.json`, also matches."""
        for pattern in patterns:
            folder, slash, name = pattern.rpartition("/")
            locks = sorted(filter(Patterns([name]).matches, LOCK_FILES)) if name.startswith("*.") else []
            for lock in locks:
                self.add("ignore", f"!{folder}{slash}{lock}")
            if locks:
                self.refuse(f"{pattern!r} for {', '.join(locks)}", LOCK_FILES_STAY)

    def report(self) -> str:
        """Lists what was set, then the settings that were not carried over, by reason."""
        by_reason: dict[str, list[str]] = {}
        for name, reason in (*self._refused, *((name, self._reason(name)) for name, _ in self._left)):
            by_reason.setdefault(reason, []).append(name)
        reasons = sorted(by_reason, key=lambda reason: reason == NO_SUCH_SETTING)
        blocks = {"Carried over": [f"{key}: {_in_short(value)}" for key, value in _leaves(self.values)] or ["nothing"]}
        blocks |= {f"Not carried over ({reason})": by_reason[reason] for reason in reasons}
        return "".join("\n  ".join([f"{title}:", *map(one_line, lines)]) + "\n\n" for title, lines in blocks.items())

    def as_yaml(self) -> str:
        ordered = {key: self.values[key] for key in RepoConfig.model_fields if key in self.values}
        return yaml.dump(ordered, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=120) if ordered else ""

    def _reason(self, name: str) -> str:
        return next((why for regex, why in self._reasons.items() if re.search(regex, name.lower())), NO_SUCH_SETTING)

    def _place(self, key: str) -> tuple[dict[str, Any], str]:
        *sections, name = key.split(".")
        return reduce(lambda parent, each: parent.setdefault(each, {}), sections, self.values), name


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise NotCarried("expected text")
    return value.strip()


def fields_of(entry: Any, *names: str) -> Sequence[Any]:
    """Returns these fields of a list's entry, all of which it must have."""
    if not (isinstance(entry, dict) and all(entry.get(name) for name in names)):
        raise NotCarried(f"expected {' and '.join(names)}")
    return [entry[name] for name in names]


def _leaves(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each setting by its dotted name. An empty one states no rule."""
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value not in (None, "", []) and key != "$schema":
            yield prefix + key, value


def _in_short(value: Any) -> str:
    if isinstance(value, list):
        return f"{len(value)} {'entry' if len(value) == 1 else 'entries'}"
    return (
        (value if len(value) <= 40 else f"{len(value):,} characters") if isinstance(value, str) else str(value).lower()
    )


def _at(values: Any, key: str) -> Any:
    return reduce(lambda section, name: section[name], key.split("."), values)


def _validated(key: str, value: Any) -> Any:
    """Returns the value as our config would understand it under that key."""
    nested = reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), value)
    try:
        return _at(RepoConfig.model_validate(nested).model_dump(mode="json", exclude_unset=True), key)
    except ValidationError as error:
        raise NotCarried(cause_of(error.errors()[0])) from None


def _names_lock_files(pattern: str) -> bool:
    name = pattern.rpartition("/")[2]
    return is_lock_file(name) or ("*" in name and bool(re.search(r"[.*-]lockb?\b", name)))


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
