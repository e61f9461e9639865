"""Field types that the settings and the repository config share."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from json import detect_encoding
from typing import Annotated, Any, Self
from unicodedata import normalize

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, GetCoreSchemaHandler
from pydantic_core import CoreSchema, ErrorDetails, core_schema

QUOTES = "\"'“”‘’"
_OUTSIDE_BRACES = r"(?![^{]*\})"
_LANGUAGE_NAMES = {
    "en": ("english",),
    "zh": ("chinese", "simplified chinese", "chinese (simplified)", "mandarin", "cn", "中文", "简体中文", "汉语"),
    "zh-Hant": ("traditional chinese", "chinese (traditional)", "繁體中文", "繁体中文"),
    "de": ("german", "deutsch"),
    "es": ("spanish", "español"),
    "fr": ("french", "français"),
    "ja": ("japanese", "日本語"),
    "ko": ("korean", "한국어"),
    "pt": ("portuguese", "português"),
    "ru": ("russian", "русский"),
}


def decode(data: bytes) -> str:
    """UTF-8, or UTF-16 as Windows saves it. JSON tells these apart just as YAML does."""
    return data.decode(detect_encoding(data), errors="replace")


def cause_of(error: ErrorDetails) -> str:
    """Pydantic's complaint in the words of someone who writes no Python. It never holds the value."""
    plain = {
        "missing": "this key is required",
        "bool_parsing": "expected true or false",
        "bool_type": "expected true or false",
        "float_parsing": "expected a number",
        "int_parsing": "expected a whole number",
        "string_type": "expected one value, not a list",
        "too_long": f"expected at most {error.get('ctx', {}).get('max_length')} entries",
    }
    message = error["msg"].removeprefix("Value error, ")
    return plain.get(error["type"], re.sub(r"^(Input|String) should (be|have)", "expected", message))


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    """One string stands for a list, with its items on separate lines or between commas."""
    if not isinstance(value, str):
        return value
    items = re.split(f"\n|[,，]{_OUTSIDE_BRACES}", value)
    return [bare for item in items if (bare := item.strip().strip(QUOTES))]


def decimal(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", value.strip()):
        raise ValueError("the comma could mark decimals or thousands: write the number without it")
    return value.replace(",", ".")


def whole(value: Any) -> Any:
    """A whole number has no decimals, so its separators can only mark thousands."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}([,. ']\d{3})+", value.strip()):
        return re.sub(r"\D", "", value)
    return value


def language(value: str) -> str:
    """`auto`, a language tag, or the name of a language. It goes into prompts, so it can be nothing longer."""
    name = normalize("NFKC", value).strip().lower().replace("_", "-")
    if re.fullmatch(r"zh(-(cn|sg|hans)(-\w+)?)?", name):
        return "zh"
    for tag, names in _LANGUAGE_NAMES.items():
        if name in names:
            return tag
    if name == "auto" or re.fullmatch(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,2}", name):
        first, *rest = name.split("-")
        return "-".join([first, *(part.upper() if len(part) == 2 else part.title() for part in rest)])
    if name not in ("true", "false") and len(name) <= 30 and re.fullmatch(r"[^\W\d]+( [^\W\d]+)?", name):
        return name.title()
    raise ValueError("expected auto, a language tag such as en or zh, or the name of a language")


Lower = BeforeValidator(lower)
Decimal = BeforeValidator(decimal)
Whole = BeforeValidator(whole)
Words = Annotated[tuple[str, ...], BeforeValidator(listed, json_schema_input_type=list[str] | str)]
Language = Annotated[str, AfterValidator(language)]


class Severity(StrEnum):
    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

    def reaches(self, other: "Severity") -> bool:
        return self.rank >= other.rank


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
