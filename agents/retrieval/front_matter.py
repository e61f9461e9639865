"""Reads which paths a Cursor rule or a Copilot instructions file is for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from config.fields import Patterns, split_list
from config.repo import SCOPED_GUIDELINES

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^(\w+) *:(.*(?:\n(?!\w+ *:).*)*)", re.MULTILINE)
_PATTERNS = TypeAdapter(Patterns)
MAX_CHARACTERS, MAX_GLOBS = 10_000, 100


def is_for(guideline: str, source: str, configured: Patterns, paths: Sequence[str]) -> bool:
    """Whether a guideline's front matter lets it apply to any of the paths.

    An editor uses a rule that names no paths only on request, so it applies only if the config names it too.
    """
    if not SCOPED_GUIDELINES.matches(guideline):
        return True
    folder = guideline.rpartition(".cursor/rules/")[0]
    inside = [path for path in paths if path.startswith(folder)]
    named = _named_paths(source[:MAX_CHARACTERS])
    if not named:
        return bool(inside) and Patterns(each for each in configured if each not in SCOPED_GUIDELINES).matches(
            guideline
        )
    return any(named.matches(path) or named.matches(path.removeprefix(folder)) for path in inside)


@lru_cache(maxsize=500)
def _named_paths(source: str) -> Patterns:
    """Reads the fields line by line. They are often not YAML: Cursor writes `globs: *.ts` without quotes."""
    block = _BLOCK.match(source.lstrip("\ufeff").replace("\r\n", "\n"))
    fields = {key.lower(): re.sub(r"\s#.*", "", value) for key, value in _FIELD.findall(block[1] if block else "")}
    if "code-review" in fields.get("excludeagent", ""):
        return Patterns()
    if "true" in fields.get("alwaysapply", "").lower():
        return Patterns(["**"])
    return Patterns(_globs(fields.get("globs", "").strip() or fields.get("applyto", "").strip()))


def _globs(value: str) -> Iterator[str]:
    """Yields the valid patterns of a list in brackets, a list with dashes, or one with commas alone."""
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    for glob in split_list(re.sub(r"(?m)^ *- ", "", value))[:MAX_GLOBS]:
        with suppress(ValidationError):
            yield from _PATTERNS.validate_python([glob.strip()])
