"""Finds the names that suggest a credential, and tells what each says about its value."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Holds = Literal["password", "secret", "key", "unknown"]
"""A person chooses a `password`, and a `key` is generated. A `secret` is either, or the name of a stored one."""


@dataclass(frozen=True, slots=True)
class NameMeaning:
    holds: Holds
    qualified: bool = False
    """Another word suggests that the value is a label or a field, as in `FORGOT_PASSWORD`."""


PASSWORD, KEY, UNKNOWN = NameMeaning("password"), NameMeaning("key"), NameMeaning("unknown")

_PASSWORD_TRANSLATED = (
    "kennwort|wachtwoord|contrase[ñn]a|senha|hasło|lösenord|salasana|şifre|парол|密[码碼]|口令|パスワード|비밀번호"
)
_KEY_TRANSLATED = "ключ|токен|секрет|密[钥鑰]|秘钥|令牌"
# Runs on lower-cased text, and only picks the names that are worth splitting into words.
_CANDIDATE = re.compile(
    rf"(?:p(?:ass|w|s[kw]|in|epper|hrase)|s(?:ecret|alt|ig|ession)|token|key|c(?:red|ookie)|auth|mnemonic|login"
    rf"|{_PASSWORD_TRANSLATED}|{_KEY_TRANSLATED})(?:\w|-(?=\w)){{0,60}}+"
)
_NAME_START = re.compile(r"[\w.-]*")
_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+")

# These run on a name's words, in lower case and joined by spaces. The first that matches decides.
_MEANINGS: dict[Holds, re.Pattern[str]] = {
    "password": re.compile(
        rf"\w*(?:pass ?(?:wor[dt]|wd|phrase|code)|mnemonic|(?:seed|recovery) ?phrase|{_PASSWORD_TRANSLATED})\w*"
        r"|\b(?:db|bind|root|admin|user|require|store|key|ssh|smtp|ftp)?(?:pass|pwd?|pswd?|psk)\b|(?<= )pin$|masterauth"
    ),
    "secret": re.compile(r"\w*secrets?(?: ?key)?\b"),
    "key": re.compile(
        r"\w*(?:api|access|private|sign|signing|crypt|cryption|master|auth|app|hmac|aes|jwt|shared|licen[cs]e) ?key\b"
        r"|\w*token\b|\b(?:credentials?|creds|auth|authorization)$"
    ),
    "unknown": re.compile(
        rf"keys?\b|tokens\b|\b(?:cred\w*|auth|salt|pepper|sig|signature|session|cookie|login)\b|{_KEY_TRANSLATED}"
    ),
}
_NOT_SECRET = re.compile(
    r"\b(?:publishable|pub(?:lic)? ?key|site ?(?:key|verification)|hash(?:ed)?|digest|checksum|cache key"
    r"|idempoten\w+|fingerprint|(?:page|next) token|continuation|[cx]srf token"
    r"|fake|mock|dummy|example|sample|encrypted|sealed|existing)\b"
)
_PROPERTY = re.compile(
    r"\b(?:id|name|ref|arn|ur[il]|endpoint|address|path|file|dir|field|header|param\w*|attr\w*|column|label|text|title"
    r"|hint|message|msg|error|prompt|placeholder|type|kind|mode|method|format|alg\w*|cipher\w*|enc|encod\w+|policy"
    r"|pattern|regexp?|rules?|char\w*|alphabet|length|min|max|prefix|suffix|version|class|selector|icon|reset|input"
    r"|env|var|required|expir\w+|ttl|timeout|provider|manager|store|strength|confirm\w*|mismatch|changed?)s?\b"
)
_QUALIFIER = re.compile(
    r"\b(?:forgot|reset|change|confirm|show|hide|invalid|wrong|label|enter|error|repeat|missing|update|header|field"
    r"|param|column|pull|tls)\b|\b(?:is|has|use|ask|no|type|key|require|first|second|render) $"
)


def credential_names(text: str, lowered: str) -> Iterator[tuple[int, int, NameMeaning]]:
    """Yields the start, the end and the meaning of each name that has a word such as `password` anywhere in it."""
    for match in _CANDIDATE.finditer(lowered):
        word, end = match.span()
        start = word - _NAME_START.match(text[max(0, word - 60) : word][::-1]).end()  # type: ignore[union-attr]
        if name := meaning(text[start:end]):
            yield start, end, name


@lru_cache(4096)
def meaning(name: str) -> NameMeaning | None:
    """What a name says about its value, or None if it does not suggest a credential."""
    words = words_of(name)
    is_random = sum(len(word) < 3 for word in words.split()) >= 8  # Base64 spells a word such as `pw` by chance.
    if is_random or _NOT_SECRET.search(words):
        return None
    for holds, pattern in _MEANINGS.items():
        if found := pattern.search(words):
            before, after = words[: found.start()], words[found.end() :]
            if _PROPERTY.search(after) or (holds == "password" and after.endswith(" key")):
                return UNKNOWN
            return NameMeaning(holds, qualified=bool(_QUALIFIER.search(before)))
    return None


def words_of(name: str) -> str:
    """Splits `dbPassword` or `DB_PASSWORD` into `db password`."""
    return " ".join(_WORD.findall(name)).lower()
