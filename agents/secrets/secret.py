"""The `Secret` type, and the tests that distinguish a secret from ordinary text."""

import base64
import re
from dataclasses import dataclass
from typing import Literal

from config.fields import Severity

MASK = "[REDACTED]"

SecretKind = Literal["token", "private-key", "connection-string", "password", "fragment"]
"""A `fragment` is masked but not reported. It is uncertain, like the middle of a private key, or overlaps another."""
TextRange = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Secret:
    kind: SecretKind
    spans: tuple[TextRange, ...]
    """What to mask. No span holds a quote or anything else that code needs in order to run."""
    severity: Severity = Severity.HIGH
    issuer: str = ""

    def values(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self.spans]


ACTIVE = r"""\s"'`;|<>(){}\\"""
"""The characters that start a command, a call or an interpolation, or end a string. For use in a character class."""

_INACTIVE = re.compile(rf"(?:(?!\$[({{]|&&|\*/)[^{ACTIVE}])+")
_BASE64 = re.compile(r"[\w+/-]+={0,2}", re.ASCII)
_WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{3,}(?![a-z])")
_PRONOUNCEABLE = re.compile(r"(?=.{3})(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^ul]|[jvxz][^aeiouytpc]))", re.IGNORECASE)
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f-]+", re.IGNORECASE)
_DIGITS_AMID_LETTERS = re.compile(r"(?<=[A-Za-z])\d+(?=[A-Za-z])")
_PLACEHOLDER = re.compile(
    r"example|placeholder|redacted|dummy|sample|ch[a4]n[g6][e3][-_]?(?:m[e3]|it|this)|replace[-_]?(?:me|with|this)|your[-_]"
    r"|[-_]here\b|x{5}|\*{3}|^\*\*\w+\*\*$|\.{3}|…|0{8}",
    re.IGNORECASE,
)
_MADE_UP = re.compile(r"12345678|abcdefg|abc123|deadbeef", re.IGNORECASE)
_READABLE_CODE = re.compile(rb"(?=.*[ (;|])[\t-\r -~]+", re.DOTALL)
_MAX_SAMPLE_LENGTH = 256  # Enough of a value to judge it by, however long it is.


def looks_random(value: str) -> bool:
    """Whether the value looks generated. Entropy is not used, because a long identifier has as much as a short key."""
    value = value[:_MAX_SAMPLE_LENGTH]
    letters = sum(map(str.isalpha, value))
    if len(value) < 16 or not letters or len(set(value)) < 7 or not value.isascii():
        return False
    if _HEX.fullmatch(value) or len(_DIGITS_AMID_LETTERS.findall(value)) * 8 > len(value):
        return True
    pronounceable = sum(len(word) for word in _WORD.findall(value) if _PRONOUNCEABLE.match(word))
    return pronounceable < 0.62 * sum(map(str.isalnum, value))


def is_placeholder(value: str) -> bool:
    """Whether the value is a placeholder, as in documentation or a template."""
    return bool(_PLACEHOLDER.search(value[:_MAX_SAMPLE_LENGTH])) or len(set(value[-16:])) < 3


def is_made_up(value: str) -> bool:
    """Whether the value has an obviously made-up part, such as `12345678` or `deadbeef`."""
    return bool(_MADE_UP.search(value))


def encodes_code(value: str) -> bool:
    """Whether it is base64 for a command or a sentence, which a reviewer has to see."""
    start = value[: min(len(value), _MAX_SAMPLE_LENGTH) // 4 * 4]
    try:
        return len(start) >= 12 and bool(_READABLE_CODE.fullmatch(base64.b64decode(start, "-_", validate=True)))
    except ValueError:
        return False


def decoded(value: str) -> str | None:
    """The text that a value is the base64 of, if it is."""
    try:
        plain = base64.b64decode(value.rstrip("=") + "==", "-_").decode() if _BASE64.fullmatch(value) else ""
    except ValueError:
        return None
    return plain if len(plain) > 3 and "".join(plain.split()).isprintable() else None


def inactive_spans(text: str, start: int, end: int) -> tuple[TextRange, ...]:
    """Returns all of a value but its `ACTIVE` characters."""
    return tuple(piece.span() for piece in _INACTIVE.finditer(text, start, end))


def maskable(text: str, start: int, end: int) -> tuple[TextRange, ...]:
    """Returns the parts of a password that can be masked without hiding code.

    `ACTIVE` characters stay visible, and so does each piece between them that could be a name. A value that is mostly
    such pieces is treated as code, and nothing is masked.
    """
    pieces = inactive_spans(text, start, end)
    if pieces == ((start, end),):
        return pieces
    spans = tuple(piece for piece in pieces if _is_not_a_name(text[slice(*piece)]))
    return spans if sum(stop - begin for begin, stop in spans) * 2 > end - start else ()


def _is_not_a_name(piece: str) -> bool:
    return looks_random(piece) or bool(re.search(r"\d[A-Za-z]|[A-Z]\d|[!#%^@]", piece) and "." not in piece)
