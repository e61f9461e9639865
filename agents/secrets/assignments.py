"""Values that their surroundings give away: a name such as `password`, a URL's user part, an HTTP header."""

import re
from collections.abc import Iterator

from agents.secrets.secret import ACTIVE, MASK, Secret, encodes_code, is_counted_out, is_filler, looks_random, maskable
from config.severity import Severity

# These run on the text in small letters, and start at the telling word, so that most of a file is skipped in C.
_ASSIGNMENT = re.compile(
    rf"""
    (?P<word> pass(?:word|wd|phrase)? | pwd | secret | token | key | credentials? | auth )
    (?: [_-]? (?:\d{{1,2}}|prod|production|live|dev|staging|value|base|base64|b64|hex|str|string) )?
    (?:
        ["']? \]? [ \t]{{0,40}}
        (?: (?: :[ \t]?[\w&'\[\]|. ]{{1,30}}? | string | \[\] ) [ \t]{{0,40}} = | := | => | [=!]==? | \??= | : )
        [ \t]{{0,40}} (?: (?:\[\]byte)? \(? \s{{0,80}} (?=["']) )?
      | (?: ["'] (?P<argument>,) \s{{0,80}} | ["'] \s{{1,80}} value= | ["'\])]{{0,2}} [ ](?:\|\||\?\?|or)[ ] ) (?=["'])
      | (?: \.equals )? \( (?=["'][^\n]{{1,200}}?["']\))
      | (?P<tag> > )
      | (?<!pass) [ ] (?=["'][^\s"']{{6,200}}+["'][ ;\r]*(?:\n|\Z))
    )
    (?: [bru@]? (?P<quote>["'`]) (?P<quoted> [^\s"'`]{{6,4096}}+ ) (?P=quote)
      | (?P<bare> [^{ACTIVE},&\[]{{6,4096}}+ (?: &(?!\w+=)[^{ACTIVE},&\[]{{1,100}}+ )? )
        (?! [(\[{{] | [ ](?:\|\||\?\?)[ ]["'] )
    )
    """,
    re.VERBOSE,
)
_HEADER = re.compile(r"b(?:earer|asic) ([\w+/.~-]{16,}+={0,2})(?![(\[])", re.ASCII)
_URL = re.compile(r"""://([^\s:/@"'`]{0,100}+):([^\s/"'`]{3,200})@([\w.-]{1,200}|\[::1\]|(?=[${]))""")

_PASSWORD_NAME = re.compile(r"pass(?:word|wd|phrase)|secret|(?:db|_|\b)(?:pass|pwd)(?![a-z])")
_KEY_NAME = re.compile(r"(?:api|access|private|secret|sign|signing|crypt|cryption|master|auth|app|hmac|aes|jwt)_?key")
_PUBLIC_NAME = re.compile(
    r"public|publishable|pub_?key|site_?key|hash|digest|checksum|cache|idempoten|fingerprint|page_?token|next_?token"
    r"|continuation|csrf|xsrf"
)
_HARMLESS_NAME = re.compile(r"fake|mock|dummy|example|sample|hashed|encrypted|sealed|existing")
_REFERENCE = re.compile(
    r"""
      ^[$%@!*&] \{? [A-Za-z_][\w.:-]* [%@}]? $ | \$\{ | \{\{ | \#\{ | \{\w*\} | ^%[(\w] | ^<.*>$ | ^\[.*\]$  # templates
    | ^[a-z][a-z0-9+]*:// | ^(?:arn|vault|env|file|urn|secret|classpath): | ^ENC[(\[]                       # pointers
    | ^[~.]{0,2}/[a-z_.-]+(?:/|$) | ^[\w./-]+\.[a-z]{2,5}$                                                   # files
    | ^[~^<>=v]*\d+\.\d | ^0x[0-9a-fA-F]{1,40}$                                                # versions and addresses
    | ^\$(?:2[aby]|argon2\w*|pbkdf2[\w-]*|[156y])\$ | ^pbkdf2[_:] | ^sha\d+[-:]                              # hashes
    | ^(?:pk_live|pk_test|phc)_                                                              # keys made to be published
    | ^\^ .* \$$ | \[\^?\w-\w | \\[dswux] | \(\?                                                             # patterns
    """,
    re.VERBOSE,
)
_DOTTED_NAME = re.compile(r"[-+!*&@$#.]?[A-Za-z_]\w*(?:(?:\??\.|->|::?|[-/])[A-Za-z_]\w*)+[.:!?]?")
_SAYS_WHAT_IT_IS = re.compile(r"(?:^|[\W_])(?:test|fake|mock|todo|not)(?:[\W_]|$)|^(?:my)?(?:pass(?:word)?|secret)\d?$")
_SETTING = re.compile(r"(?:^|\n)[ \t]*(?:export |ENV |- )?[A-Z][A-Z0-9_]*=\Z|; ?(?:Password|P[wW][dD]|password)=\Z")
_FIRST_ARGUMENT = re.compile(r"""\w\(\s*["'][\w.:-]*\Z""")
_NEARBY = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|[\w-]+|host\.docker\.internal")


def assignments(text: str, *, bare_values: bool) -> Iterator[Secret]:
    """`bare_values` says that an unquoted word is a value here, as in YAML or a `.env` file, and not a variable."""
    lowered = text.encode("ascii", "replace").lower().decode()  # str.lower could change the length.
    for match in _ASSIGNMENT.finditer(lowered):
        if secret := _assigned(text, match, bare_values):
            yield secret
    for match in _HEADER.finditer(lowered):
        value = text[slice(*match.span(1))]
        if looks_random(value) and not (_is_no_secret(value) or value.startswith("eyJ")):
            yield Secret("password", (match.span(1),))


def connection_strings(text: str) -> Iterator[Secret]:
    for match in _URL.finditer(text):
        user, password, host = match.groups()
        plain = password.isalpha() and re.search(r"pass|pwd|secret|token|key|^(?:bar|foo|baz)$", password.lower())
        if _is_no_secret(password) or password == user or (plain and not looks_random(password)):
            continue
        if spans := maskable(text, *match.span(2)):
            local = _NEARBY.fullmatch(host) and not looks_random(password)
            severity = Severity.LOW if local else _strength(password) or Severity.MEDIUM
            yield Secret("connection-string", spans, severity)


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
    if not literal or is_label or _is_no_secret(value):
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
        return _strength(value)
    if _PUBLIC_NAME.search(name):
        return None
    if not random or is_counted_out(value) or not re.fullmatch(r"[\w+/=.~:-]+", value):
        return None
    if word in ("key", "pass", "pwd") and not _KEY_NAME.search(name):
        return Severity.MEDIUM if word == "key" and name != "key" and len(value) >= 32 else None
    return Severity.HIGH


def _strength(password: str) -> Severity | None:
    """How sure it is that this is a password, and not a label, a field's name or a mode."""
    if not password.isascii() or not re.search(r"[A-Za-z]", password):
        return None
    if looks_random(password) and not is_counted_out(password):
        return Severity.HIGH
    if not re.search(r"\d|[!@#$%^&*+=?].", password) or re.fullmatch(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+", password):
        return None
    kinds = sum(bool(re.search(kind, password)) for kind in (r"[a-z]", r"[A-Z]", r"\d", r"[^\w.-]"))
    return Severity.HIGH if kinds >= 3 and len(password) >= 8 else Severity.MEDIUM


def _is_no_secret(value: str) -> bool:
    start = value[:200]
    stands_in = MASK in value or is_filler(value) or _REFERENCE.search(start) or _SAYS_WHAT_IT_IS.search(start.lower())
    return bool(stands_in) or encodes_code(value)
