"""Passwords that have no name, but stand where one belongs: in a URL, a header, a command line or a call."""

import re
from collections.abc import Iterator

from agents.secrets.passwords import is_no_secret, strength
from agents.secrets.secret import ACTIVE, Secret, Span, looks_random, maskable
from config.fields import Severity

_URL = re.compile(r"""://([^\s:/@"'`]{0,100}+):([^\s/"'`]{3,200})@([\w.-]{1,200}|\[::1\]|(?=[${]))""")
_GO_ADDRESS = re.compile(r"""\b(\w{1,100}+):([^\s"'`]{3,200})@tcp\(([\w.-]{1,200})""")
_NEARBY = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|[\w-]+|host\.docker\.internal")
_NAMES_ITSELF = re.compile(r"(?:my|your|the|some|db|user|api|access|pass|word|wd|pwd|secret|token|key)+|bar|foo|baz")

# These run on the text in small letters. Each starts with a literal, which `re` finds quickly.
_HEADERS = [re.compile(rf"{scheme} ([\w+/.~-]{{16,}}+={{0,2}})(?![(\[])") for scheme in ("bearer", "basic", "token")]
_SECRET_NAME = r"(?:pass(?:word|wd)?|secret|token|_key)"
_LEADS = [
    re.compile(rf"""{lead}["']?([^{ACTIVE}]{{6,200}}+)(?![({{])""")
    for lead in (
        r"-(?<=\s-)(?:u|-user)[ =][\"']?[\w.@-]{1,100}:",
        r"--(?:[a-z]{1,20}-)?(?:password|secret|token|api-key) ",
        r"mysql(?:dump|admin)? [^\n]{0,200}?(?<= )-p",
        r"sshpass -p ?",
        r"identified (?:with \w{1,40} )?by (?=')",
        rf"env \w{{0,60}}{_SECRET_NAME} ",
        rf"name: [\"']?\w{{0,60}}{_SECRET_NAME}[\"']?\s{{1,80}}value: ",
    )
]
_CALLS = [
    re.compile(rf"""{name}\((?:[^\n(),]{{0,100}}+,\s{{0,80}}){{1,3}}?["']([^\s"'@:/]{{6,200}}+)["']\s{{0,80}}[,)]""")
    for name in (
        r"auth(?: ?= ?)?", "login", "getconnection", "credentials?", "mysqli?(?:_connect)?", "pdo",
        r"jwt\.(?:sign|verify|encode|decode)",
    )
]  # fmt: skip


def connection_strings(text: str) -> Iterator[Secret]:
    for match in (*_URL.finditer(text), *(_GO_ADDRESS.finditer(text) if "@tcp(" in text else ())):
        user, password, host = match.groups()
        if is_no_secret(password) or password == user or _NAMES_ITSELF.fullmatch(password.lower()):
            continue
        if spans := maskable(text, *match.span(2)):
            local = _NEARBY.fullmatch(host) and not looks_random(password)
            severity = Severity.LOW if local else strength(password) or Severity.MEDIUM
            yield Secret("connection-string", spans, severity)


def arguments(text: str, lowered: str) -> Iterator[Secret]:
    for span, value in _found(_HEADERS, text, lowered):
        if looks_random(value) and not value.startswith("eyJ"):
            yield Secret("password", (span,))
    for span, value in _found([*_LEADS, *_CALLS], text, lowered):
        is_name = re.fullmatch(r"[A-Z\d]+|[A-Za-z_]\w*(?:\.\w+)+", value) and not looks_random(value)
        if not is_name and (severity := strength(value)) and (spans := maskable(text, *span)):
            yield Secret("password", spans, severity)


def _found(patterns: list[re.Pattern[str]], text: str, lowered: str) -> Iterator[tuple[Span, str]]:
    for pattern in patterns:
        for match in pattern.finditer(lowered):
            if not is_no_secret(value := text[slice(*match.span(1))]):
                yield match.span(1), value
