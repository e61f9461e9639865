"""Passwords made of plain words, which only their name tells from a label, a message or a mode."""

import re
from collections.abc import Iterator

from agents.secrets.passwords import is_no_secret
from agents.secrets.secret import Secret
from config.fields import Severity

# These run on the text in small letters. Words, digits and the joints between them are all that a value can hold.
_WORDS = r"[a-z0-9]++(?:(?:[ _-]|,[ ])[a-z0-9]++){0,23}[!?]?"
_ASSIGNMENTS = [
    re.compile(
        rf"""{name} (?: ["']? \]? [ ]{{0,40}} (?: (?::[ ]?str(?:ing)?[ ])? (?P<set>:?=) | => | : ) [ ]{{0,40}} )
        (?: b?(?P<quote>["']) (?P<quoted>{_WORDS}) (?P=quote) | (?P<bare>{_WORDS}) (?=[ ]*\r?$|[ ]+\#) )""",
        re.VERBOSE | re.MULTILINE,
    )
    for name in ("pass(?:word|wd|phrase|(?<=_pass))", "secret(?:_?key)?")
]
# What stands before and after a password that is not assigned. Letter case tells a setting's name from a field's.
_OTHER_PLACES = [
    re.compile(rf"{before}((?i:{_WORDS})){after}")
    for before, after in (
        (r"""setPassword\(["']""", r"""["']\)"""),
        (r"""password [=!]==? ["']""", r"""["']"""),
        (r"<password>", "</password>"),
        (r"Password=(?:(?<=;Password=)|(?<=; Password=))", r"""[;"']"""),
        (r"""PASSWORD(?:["'], ?|["'\])]{0,2} (?:\|\||\?\?|or) )["']""", r"""["'](?=[);]|\r?\n|\Z)"""),
        (r"PASSWORD:-?", r"\}"),
        (r"PASSWORD '", "'"),
    )
]
_SHORTEST = 6
_NAME_OF_SOMETHING_ELSE = re.compile(
    r"fake|mock|dummy|example|sample|hash|encrypted|sealed|existing|forgot|reset|change|confirm|show|hide|invalid"
    r"|wrong|label|enter|error|repeat|require|missing|update|(?<![a-z])(?:is|has|use|ask|no|type|field|key|tls|pull)_?$"
)
_TRANSLATIONS = re.compile(
    r"(?i)(?:^|/)(?:i18n|l10n|locales?|langs?|languages|translations?)/|messages\w*\.(?:properties|json)$"
)
_NO_PASSWORD = frozenset(
    """
    password passwords passwd passphrase secret secrets key token credentials name id please enter must should cannot
    not if else your required optional invalid incorrect missing empty unknown string hidden
    masked unchanged undefined enabled disabled default inherit prompt boolean nullable hashed bcrypt filtered removed
    function object number postgres postgresql mariadb mongodb rabbitmq minioadmin elastic testing
    """.split()  # noqa: SIM905
)


def phrases(text: str, lowered: str, path: str, *, bare_values: bool) -> Iterator[Secret]:
    if _TRANSLATIONS.search(path):
        return
    for match in (match for pattern in _OTHER_PLACES for match in pattern.finditer(text)):
        if _names_a_password(lowered, match.start()) and _could_be_one(match[1]) and not match[1].isupper():
            yield Secret("password", (match.span(1),), Severity.MEDIUM)
    for match in (match for pattern in _ASSIGNMENTS for match in pattern.finditer(lowered)):
        start, end = match.span("quoted" if match["quote"] else "bare")
        value = text[start:end]
        # To a shell, what follows `NAME= ` or `NAME=word ` is a command.
        is_literal = match["quote"] or (bare_values and not (match["set"] and " " in match[0] and _is_shell(path)))
        if not (is_literal and _names_a_password(lowered, match.start()) and _could_be_one(value)):
            continue
        # A `secret` is often the name of one, and a word in a map is often a label. Those are only masked.
        is_sure = match[0].startswith("pass") and (match["set"] or bare_values)
        if is_sure or not re.match(r"[A-Z][a-z]* ", value):
            yield Secret("password" if is_sure else "fragment", ((start, end),), Severity.MEDIUM)


def _names_a_password(lowered: str, word_start: int) -> bool:
    qualifier = re.findall(r"[\w.-]*\Z", lowered[max(0, word_start - 60) : word_start])[0]
    return not _NAME_OF_SOMETHING_ELSE.search(qualifier)


def _is_shell(path: str) -> bool:
    return not path.endswith((".properties", ".ini", ".cfg", ".conf", ".cnf"))


def _could_be_one(value: str) -> bool:
    """A label names its subject, a message says what must be, and a variable is in capitals."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", value)
    is_variable = value.isupper() and "_" in value
    is_telling = not _NO_PASSWORD.isdisjoint(word.lower() for word in words)
    return len(value) >= _SHORTEST and not (is_variable or is_telling or is_no_secret(value))
