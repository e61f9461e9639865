"""Field types that the settings and the repository config share."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Self
from unicodedata import normalize

import webencodings
from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, GetCoreSchemaHandler
from pydantic_core import CoreSchema, ErrorDetails, core_schema

QUOTES = "\"'“”‘’"
_LIST_ITEM = re.compile(r"(?:\{(?:[^{}\n]|\{[^{}\n]*\})*\}|[^,，\n])+")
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
    """Decodes a file as UTF-8, or as UTF-16 if it starts with that byte order mark."""
    return str(webencodings.decode(data, "utf-8")[0])


def cause_of(error: ErrorDetails) -> str:
    """Rewrites a pydantic error for someone who does not know Python. The result never includes the value."""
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


def split_list(value: Any) -> Any:
    """Splits a string into a list, at line breaks and at commas outside braces."""
    if not isinstance(value, str):
        return value
    return [bare for item in _LIST_ITEM.findall(value) if (bare := item.strip().strip(QUOTES))]


def decimal_point(value: Any) -> Any:
    """Accepts a decimal comma, unless it could be a thousands separator."""
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", value.strip()):
        raise ValueError("the comma could mark decimals or thousands: write the number without it")
    return value.replace(",", ".")


def without_separators(value: Any) -> Any:
    """Removes thousands separators from a whole number."""
    if isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}([,. ']\d{3})+", value.strip()):
        return re.sub(r"\D", "", value)
    return value


def language(value: str) -> str:
    """Normalizes `auto`, a language tag or a language's name. It goes into prompts, so longer text is refused."""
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
Decimal = BeforeValidator(decimal_point)
Whole = BeforeValidator(without_separators)
Words = Annotated[tuple[str, ...], BeforeValidator(split_list, json_schema_input_type=list[str] | str)]
LanguageCode = Annotated[str, AfterValidator(language)]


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


MAX_PATTERNS, MAX_ALTERNATIVES = 1000, 100
# Matching backtracks, and each further `*` multiplies the time that an unlucky path takes.
MAX_STARS, MAX_STARS_PER_NAME = 8, 4


def _with_forward_slashes(pattern: str) -> str:
    """Turns Windows path separators into slashes, and keeps the backslashes that gitignore needs as escapes."""
    escapes = r"\\[ \]]|\\\[(?=[^\]]*\\\])|^\\[#!]" + (r"|\\[*?\[]" if "/" in pattern else "")
    pattern = re.sub(rf"({escapes})|\\+", lambda found: found[1] or "/", pattern)
    return re.sub(r"^(!?)\./", r"\1/", pattern)


def alternatives(pattern: str) -> list[str]:
    """Expands each `{a,b}`. Braces with no comma between them are part of a name."""
    expanded, waiting = [], [pattern]
    while waiting:
        each = waiting.pop()
        if found := re.search(r"\{([^{},]*,[^{}]*)\}", each):
            waiting += (
                each[: found.start()] + part.strip() + each[found.end() :] for part in found[1].split(",")[::-1]
            )
        else:
            expanded.append(re.sub(r"\*{3,}|(?<=[^/!])\*\*|\*\*(?=[^/])", "*", each))
        if len(expanded) + len(waiting) > MAX_ALTERNATIVES:
            raise ValueError(f"the braces in a pattern may give {MAX_ALTERNATIVES} alternatives")
    return list(dict.fromkeys(expanded))


def _checked_pattern(value: str) -> str:
    if re.search(r"[\x00-\x1f]", value.strip("\r\n")):
        raise ValueError("between double quotes a backslash starts an escape: write / between folders")
    pattern = _with_forward_slashes(value.strip().strip("“”‘’"))
    if re.match(r"[A-Za-z]:/", pattern):
        raise ValueError("a pattern starts at the root of the repository, not at a drive")
    lines = alternatives(pattern)
    for line in lines:
        stars = [len(re.findall(r"\*+", name)) for name in line.split("/")]
        if sum(stars) > MAX_STARS or max(stars) > MAX_STARS_PER_NAME:
            raise ValueError(f"a pattern may have {MAX_STARS} wildcards, and {MAX_STARS_PER_NAME} between two slashes")
    try:
        GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error):
        raise ValueError("not a gitignore pattern") from None
    return pattern if len(lines) > 1 else lines[0]


class Patterns(tuple[str, ...]):
    """A list of gitignore patterns, in which `{a,b}` means either."""

    def _lines(self) -> Iterable[str]:
        return (line for pattern in self for line in alternatives(pattern))

    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        return GitIgnoreSpec.from_lines(self._lines())

    def matches(self, path: str) -> bool:
        # Git treats a line feed as an ordinary character, but pathspec's regular expressions do not.
        return self._spec.match_file(path.replace("\n", "\0"))

    def takes_back(self, path: str) -> bool:
        """Whether a pattern that starts with `!` names the path."""
        return self._negated.matches(path)

    def under(self, folder: str) -> "Patterns":
        """Returns patterns that mean, from the root, what these mean from a folder."""
        start = re.sub(r"[*?\[{}]", r"[\g<0>]", folder)

        def moved(line: str) -> str:
            bare = line.removeprefix("!")
            any_depth = "" if "/" in bare.rstrip("/") or bare == "**" else "**/"
            return f"{'!' * (bare != line)}{start}/{any_depth}{bare.removeprefix('/')}"

        return Patterns(map(moved, self._lines()))

    @cached_property
    def _negated(self) -> "Patterns":
        return Patterns(pattern[1:] for pattern in self if pattern.startswith("!"))

    @classmethod
    def _from_list(cls, patterns: tuple[str, ...]) -> Self:
        if sum(len(alternatives(pattern)) for pattern in patterns) > MAX_PATTERNS:
            raise ValueError(f"a list may have {MAX_PATTERNS} patterns")
        return cls(patterns)

    @classmethod
    def __get_pydantic_core_schema__(cls, _: type, handler: GetCoreSchemaHandler) -> CoreSchema:
        patterns = handler.generate_schema(tuple[Annotated[str, AfterValidator(_checked_pattern)], ...])
        input_schema = handler.generate_schema(list[str] | str)
        either = core_schema.no_info_before_validator_function(
            split_list, patterns, json_schema_input_schema=input_schema
        )
        return core_schema.no_info_after_validator_function(cls._from_list, either)


class BranchPatterns(Patterns):
    """Anchored at the start, so that `main` does not match `feature/main`."""

    def _lines(self) -> Iterable[str]:
        return (re.sub(r"^(!?)/?", r"\1/", line) for line in super()._lines())
