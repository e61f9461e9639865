"""Field types that take values as people type them, and refuse what could mean two things."""

import re
from json import detect_encoding
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator
from pydantic_core import ErrorDetails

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
