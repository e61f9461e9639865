"""Values that a name such as `password` or `api_key` gives away."""

import re
from collections.abc import Iterator

from agents.secrets.passwords import is_no_secret, strength
from agents.secrets.secret import ACTIVE, Secret, is_counted_out, looks_random, maskable
from config.fields import Severity

# This runs on the text in small letters, and starts at the telling word, so that most of a file is skipped in C.
_ASSIGNMENT = re.compile(
    rf"""
    (?P<word> pass(?:word|wd|phrase)? | pwd | secret | token | key | credentials? | auth )
    (?: [_-]? (?: v?\d{{1,2}} | prod | production | live | dev | staging | admin | root | old | new | default | backup
                | for_[a-z]{{1,30}} | value | base | base64 | b64 | hex | str | string ) )?
    (?:
        ["']? \]? [ \t]{{0,40}}
        (?: (?: :[ \t]?[\w&'\[\]|. ]{{1,30}}? | string | \[\] ) [ \t]{{0,40}} =
          | := | => | [=!]==? | (?:\?|\|\|)?= | : )
        [ \t]{{0,40}} (?: (?:\[\]byte)? \(? \s{{0,80}} (?=["']) | [>|]-?\r?\n[ ]{{1,80}} )?
      | (?: ["'] (?P<argument>,) \s{{0,80}} | ["'] \s{{1,80}} value= | ["'\])]{{0,2}} [ ](?:\|\||\?\?|or)[ ] ) (?=["'])
      | (?: \.equals )? \( (?=["'][^\n]{{1,200}}?["']\))
      | (?P<tag> > )
      | (?<!pass) [ ] (?=["'][^\s"']{{6,200}}+["'][ ;\r]*(?:\n|\Z))
    )
    (?: [bru@]? (?P<quote>["'`]|"{{3}}|'{{3}}) (?P<quoted> [^\s"'`]{{6,4096}}+ ) (?P=quote) (?![ ]value=)
      | (?P<bare> [^{ACTIVE},&\[]{{6,4096}}+ (?: &(?!\w+=)[^{ACTIVE},&\[]{{1,100}}+ )? )
        (?! [(\[{{] | [ ](?:\|\||\?\?)[ ]["'] )
    )
    """,
    re.VERBOSE,
)

_PASSWORD_NAME = re.compile(r"pass(?:word|wd|phrase)|secret|(?:db|_|\b)(?:pass|pwd)(?![a-z])")
_KEY_NAME = re.compile(r"(?:api|access|private|secret|sign|signing|crypt|cryption|master|auth|app|hmac|aes|jwt)_?key")
_PUBLIC_NAME = re.compile(
    r"public|publishable|pub_?key|site_?key|hash|digest|checksum|cache|idempoten|fingerprint|page_?token|next_?token"
    r"|continuation|csrf|xsrf"
)
_HARMLESS_NAME = re.compile(r"fake|mock|dummy|example|sample|hashed|encrypted|sealed|existing")
_DOTTED_NAME = re.compile(r"[-+!*&@$#.]?[A-Za-z_]\w*(?:(?:\??\.|->|::?|[-/])[A-Za-z_]\w*)+[.:!?]?")
_SETTING = re.compile(
    r"(?:^|\n)[ \t]*(?:export |ENV |- )?[A-Z][A-Z0-9_]*=\Z|(?:; ?|[?&]|\w=[\w.-]+ )(?:[Pp]assword|P[wW][dD])=\Z"
)
_FIRST_ARGUMENT = re.compile(r"""\w\(\s*["'][\w.:-]*\Z""")


def assignments(text: str, lowered: str, *, bare_values: bool) -> Iterator[Secret]:
    """`bare_values` says that an unquoted word is a value here, as in YAML or a `.env` file, and not a variable."""
    for match in _ASSIGNMENT.finditer(lowered):
        if secret := _assigned(text, match, bare_values):
            yield secret


def _assigned(text: str, match: re.Match[str], bare_values: bool) -> Secret | None:
    start, end = match.span("quoted" if match["quote"] else "bare")
    value = text[start:end]
    if value.isalpha() and len(value) < 16:
        return None
    random = looks_random(value)
    if match["tag"]:
        literal = text.startswith("</", end)
    else:
        literal = bool(match["quote"]) or _is_bare_literal(text, start, value, random, bare_values)
    is_label = not random and _DOTTED_NAME.fullmatch(value) and (value.islower() or re.search("[./:]", value))
    if not literal or is_label or is_no_secret(value):
        return None
    before = match.string[max(0, match.start() - 60) : match.start()]
    if match["argument"] and not _FIRST_ARGUMENT.search(before):
        return None
    name = (re.findall(r"[\w.-]+", before + "_")[-1][:-1] + match["word"]).replace("-", "_")
    severity = _severity(name, match["word"], value, random)
    spans = maskable(text, start, end)
    return Secret("password", spans, severity) if severity and spans else None


def _is_bare_literal(text: str, start: int, value: str, random: bool, bare_values: bool) -> bool:
    """In code an unquoted value is an expression, unless it is part of a string: a query, or a line of settings."""
    before = text[max(0, start - 80) : start]
    if bare_values:
        return not re.search(r"\w=\s+\Z", before)  # To a shell, what follows `NAME= ` is a command.
    if _DOTTED_NAME.fullmatch(value) and ("." in value or not random):
        return False
    generated = random and bool(re.fullmatch(r"(?=.*\d[A-Za-z].*\d)[\w+/=-]+", value[:200]))
    setting = _SETTING.search(before) and not re.fullmatch(r"[A-Z\d]+|\w*_\w*", value)
    return generated or bool(setting and not text.startswith(",", start + len(value)))


def _severity(name: str, word: str, value: str, random: bool) -> Severity | None:
    if _HARMLESS_NAME.search(name):
        return None
    if _PASSWORD_NAME.search(name):
        return strength(value)
    if _PUBLIC_NAME.search(name):
        return None
    if not random or is_counted_out(value) or not re.fullmatch(r"[\w+/=.~:-]+", value):
        return None
    if word in ("key", "pass", "pwd") and not _KEY_NAME.search(name):
        return Severity.MEDIUM if word == "key" and name != "key" and len(value) >= 32 else None
    return Severity.HIGH
