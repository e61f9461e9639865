"""Lists of gitignore patterns."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Self

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

from config.typed import listed

MAX_PATTERNS = 1000
# Matching backtracks, and each further `*` multiplies the time that an unlucky path takes.
MAX_STARS, MAX_STARS_IN_A_NAME = 8, 4


def _with_slashes(pattern: str) -> str:
    """A backslash is Windows' separator, except where gitignore would need it as an escape."""
    escapes = r"\\[ \]]|\\\[(?=[^\]]*\\\])|^\\[#!]" + (r"|\\[*?\[]" if "/" in pattern else "")
    pattern = re.sub(rf"({escapes})|\\+", lambda found: found[1] or "/", pattern)
    return re.sub(r"^(!?)\./", r"\1/", pattern)


def _checked(typed: str) -> str:
    if re.search(r"[\x00-\x1f]", typed.strip("\r\n")):
        raise ValueError("between double quotes a backslash starts an escape: write / between folders")
    pattern = _with_slashes(typed.strip().strip("“”‘’"))
    if re.match(r"[A-Za-z]:/", pattern):
        raise ValueError("a pattern starts at the root of the repository, not at a drive")
    if re.search(r"\{[^{}]*,[^{}]*\}", pattern):
        raise ValueError("gitignore patterns have no {a,b}: write one pattern for each")
    stars = [len(re.findall(r"\*+", name)) for name in pattern.split("/")]
    if sum(stars) > MAX_STARS or max(stars) > MAX_STARS_IN_A_NAME:
        raise ValueError(f"a pattern may have {MAX_STARS} wildcards, and {MAX_STARS_IN_A_NAME} between two slashes")
    pattern = re.sub(r"\*{3,}|(?<=[^/!])\*\*|\*\*(?=[^/])", "*", pattern)
    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        raise ValueError("not a gitignore pattern") from None
    return pattern


class Patterns(tuple[str, ...]):
    def _lines(self) -> Iterable[str]:
        return self

    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self._lines())

    def matches(self, path: str) -> bool:
        # To git a line feed is a letter like any other. To the regular expressions behind the patterns it is not.
        return self._spec.match_file(path.replace("\n", "\0"))

    def takes_back(self, path: str) -> bool:
        """Whether a pattern that starts with `!` names the path."""
        return self._negated.matches(path)

    @cached_property
    def _negated(self) -> "Patterns":
        return Patterns(pattern[1:] for pattern in self if pattern.startswith("!"))

    @classmethod
    def _from_list(cls, patterns: tuple[str, ...]) -> Self:
        if len(patterns) > MAX_PATTERNS:
            raise ValueError(f"a list may have {MAX_PATTERNS} patterns")
        return cls(patterns)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        patterns = handler.generate_schema(tuple[Annotated[str, AfterValidator(_checked)], ...])
        typed = handler.generate_schema(list[str] | str)
        either = core_schema.no_info_before_validator_function(listed, patterns, json_schema_input_schema=typed)
        return core_schema.no_info_after_validator_function(cls._from_list, either)


class BranchPatterns(Patterns):
    """Anchored at the start, so that `main` does not match `feature/main`."""

    def _lines(self) -> Iterable[str]:
        return (re.sub(r"^(!?)/?", r"\1/", pattern) for pattern in self)
