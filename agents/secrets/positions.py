"""Finds passwords that have no name, by their position in a URL, a header, a command line or a call."""

import re
from collections.abc import Iterator

from agents.secrets.names import KEY, PASSWORD, UNKNOWN, NameMeaning
from agents.secrets.secret import ACTIVE, Secret, looks_random, maskable
from agents.secrets.values import is_substitute, judge
from config.fields import Severity

_ADDRESSES = {
    "://": re.compile(r"""://([^\s:/@"'`]{0,100}+):([^\s/"'`]{3,200})@([\w.-]{1,200}|\[::1\]|(?=[${]))"""),
    "@tcp(": re.compile(r"""\b(\w{1,100}+):([^\s"'`]{3,200})@tcp\(([\w.-]{1,200})"""),
    "oracle:": re.compile(r"""oracle:\w{3,4}:(\w{1,100})/([^\s"'`]{3,200})@/{0,2}([\w.-]{0,200})"""),
}
_LOCAL_HOST = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|[\w-]+|host\.docker\.internal")
_GENERIC_PASSWORD = re.compile(
    r"(?:my|your|the|some|db|user|api|access|pass|word|wd|pwd|secret|token|key)+|bar|foo|baz"
)

_PHRASE = r"""(?<=["'])\w{1,30}+(?:[ ]\w{1,30}+){1,23}[!?]?(?=["'])"""
_ARGUMENT = rf"""["']?({_PHRASE}|[^{ACTIVE}]{{6,200}}+)(?![({{])"""
_SAME_COMMAND = r"\b(?:[^\n|;&]|(?<=\\)\n){0,300}?(?<=\s)"
_ACCOUNT = r"""[ =]["']?[\w.@\\-]{1,100}[:%]"""
_TOKEN = r"([\w+/.~%-]{16,}+={0,2})(?![(\[])"
# The one-letter option by which each program takes a password.
_PASSWORD_OPTIONS = {
    "login": "-p[ =]",
    "mysql(?:dump|admin)?": "-p",
    "mariadb": "-p",
    "mongo(?:sh|dump|restore|import|export)?": "-p ?",
    "sshpass": "-p ?",
    "redis-cli": "-a ",
    "sqlcmd": "(?-i:-P) ?",
    "mosquitto_[ps]ub": "(?-i:-P) ",
    "ldap[a-z]{3,6}": "-w ?",
    "zip": "(?-i:-P) ",
}
_CALLS = r"auth(?: ?= ?)? login getconnection credentials? mysqli?(?:_connect)? pdo jwt\.(?:sign|verify|encode|decode)"
_PATTERNS: dict[NameMeaning, list[str]] = {
    PASSWORD: [
        *(rf"{program}{_SAME_COMMAND}{option}{_ARGUMENT}" for program, option in _PASSWORD_OPTIONS.items()),
        rf"""-u(?<=\s-u){_ACCOUNT}{_ARGUMENT}""",
        rf"-user{_ACCOUNT}{_ARGUMENT}",
        rf"""echo (?:-n )?["']?(?:\w{{1,40}}:)?{_ARGUMENT}["']? ?\|[^\n|]{{0,200}}?(?:passwd|-stdin|sudo -s)""",
        rf"htpasswd -\w*b\w* \S+ \S+ {_ARGUMENT}",
        rf"securestring (?:-string )?{_ARGUMENT}",
        rf"identified (?:with \w{{1,40}} )?by (?='){_ARGUMENT}",
    ],
    KEY: [rf"{scheme} (?!eyj){_TOKEN}" for scheme in ("bearer", "basic", "token")],
    UNKNOWN: [
        r"://([\w.~%-]{16,}+)(?::[\w-]{0,20})?@",
        *(
            rf'"{part}": ?"{_TOKEN}' for part in ("d", "p", "q", "dp", "dq", "qi", "k")
        ),  # A JSON Web Key's secret parts.
        rf"code=(?<=[?&]code=){_TOKEN}",
        rf"hooks?/(?:[\w-]+/){{0,3}}{_TOKEN}",
    ],
}
# Each pattern starts with a literal, which is looked up in the lower-cased text before the pattern is tried.
_POSITIONS = [
    (re.split(r"[(\[\\]|.\?", pattern)[0], re.compile(pattern, re.IGNORECASE), name)
    for name, patterns in _PATTERNS.items()
    for pattern in patterns
]
_IN_CALLS = [
    re.compile(rf"""{name}\((?:[^\n(),]{{0,100}}+,\s{{0,80}}){{1,3}}?["']([^\s"'@:/]{{6,200}}+)["']\s{{0,80}}[,)]""")
    for name in re.split(r" (?=\w)", _CALLS)
]
_SIGN_IN_CALLS = [
    re.compile(rf"""{name}\([^\n(),]{{1,100}}+,\s{{0,80}}["']({_PHRASE}|\w{{6,200}}+)["']\s{{0,80}}[,)]""")
    for name in ("login", "sign_?in", "basic_?auth", "auth ?= ?", "credentials?")
]
"""Calls that take an account and then its password."""


def connection_strings(text: str) -> Iterator[Secret]:
    for match in (match for sign, pattern in _ADDRESSES.items() if sign in text for match in pattern.finditer(text)):
        user, password, host = match.groups()
        if is_substitute(password) or password == user or _GENERIC_PASSWORD.fullmatch(password.lower()):
            continue
        if "${" not in user and (spans := maskable(text, *match.span(2))):
            judged = judge(text, match.span(2), PASSWORD)
            severity = judged.severity if judged and judged.kind == "password" else Severity.MEDIUM
            local = _LOCAL_HOST.fullmatch(host) and not looks_random(password)
            yield Secret("connection-string", spans, Severity.LOW if local else severity)


def arguments(text: str, lowered: str) -> Iterator[Secret]:
    for literal, pattern, name in _POSITIONS:
        position = -1
        while (position := lowered.find(literal, position + 1)) >= 0:
            if (match := pattern.match(text, position)) and (secret := judge(text, match.span(1), name)):
                yield secret
    # A call's other arguments are words too, so only a value that is more than words counts.
    for match in (match for pattern in _IN_CALLS for match in pattern.finditer(lowered)):
        if (secret := judge(text, match.span(1), PASSWORD)) and secret.kind == "password":
            yield secret
    for match in (match for pattern in _SIGN_IN_CALLS for match in pattern.finditer(lowered)):
        if secret := judge(text, match.span(1), PASSWORD, assigned=True):
            yield Secret("fragment", secret.spans)
