"""Finds passwords and keys that have no known format, by their name or their position."""

import re
from collections.abc import Iterator

from agents.secrets.secret import (
    ACTIVE,
    MASK,
    Secret,
    Span,
    encodes_code,
    is_made_up,
    is_placeholder,
    looks_random,
    maskable,
)
from config.fields import Severity

_REFERENCE = re.compile(
    r"""
      ^[$%@!*&] (?!(?:.*\d[A-Za-z]){2}) \{? [A-Za-z_][\w.:-]* [%@}]? $                                      # variables
    | \$\{ | \{\{ | \#\{ | \{\w*\} | ^%[(\w] | ^<.*>$ | ^\[.*\]$                                            # templates
    | ^[a-z][a-z0-9+]*:// | ^(?:arn|vault|env|file|urn|secret|classpath): | ^ENC[(\[]                       # pointers
    | ^[~.]{0,2}/[a-z_.-]+(?:/|$) | ^[\w./-]+\.[a-z]{2,5}$                                                   # files
    | ^[~^<>=v]*\d+\.\d | ^0x[0-9a-fA-F]{1,40}$                                                # versions and addresses
    | ^\$(?:2[aby]|argon2\w*|pbkdf2[\w-]*|[156y])\$ | ^pbkdf2[_:] | ^sha\d+[-:]                              # hashes
    | ^(?:pk_live|pk_test|phc)_                                                              # keys made to be published
    | ^\^ .* \$$ | \[\^?\w-\w | \\[dswux] | \(\?                                                             # patterns
    """,
    re.VERBOSE,
)
_TEST_VALUE = re.compile(r"(?:^|[\W_])(?:test|fake|mock|todo|not)(?:[\W_]|$)|^(?:my)?(?:pass(?:word)?|secret)\d?$")


def _strength(password: str) -> Severity | None:
    """Rates how likely the value is to be a password. None for what looks like a label, a field name or a mode."""
    if not password.isascii() or not re.search(r"[A-Za-z]", password):
        return None
    if looks_random(password) and not is_made_up(password):
        return Severity.HIGH
    if not re.search(r"\d|[!@#$%^&*+=?].", password) or re.fullmatch(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+", password):
        return None
    kinds = sum(bool(re.search(kind, password)) for kind in (r"[a-z]", r"[A-Z]", r"\d", r"[^\w.-]"))
    return Severity.HIGH if kinds >= 3 and len(password) >= 8 else Severity.MEDIUM


def _is_not_secret(value: str) -> bool:
    start = value[:200]
    is_substitute = (
        MASK in value or is_placeholder(value) or _REFERENCE.search(start) or _TEST_VALUE.search(start.lower())
    )
    return bool(is_substitute) or encodes_code(value)


# Values assigned to a name such as `password` or `api_key`

# This runs on lower-cased text. It starts with the keyword, so that `re` skips most of a file quickly.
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
    """Finds assigned secrets. `bare_values` means that an unquoted word is a value, as in YAML, and not a variable."""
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
    if not literal or is_label or _is_not_secret(value):
        return None
    before = match.string[max(0, match.start() - 60) : match.start()]
    if match["argument"] and not _FIRST_ARGUMENT.search(before):
        return None
    name = (re.findall(r"[\w.-]+", before + "_")[-1][:-1] + match["word"]).replace("-", "_")
    severity = _severity(name, match["word"], value, random)
    spans = maskable(text, start, end)
    return Secret("password", spans, severity) if severity and spans else None


def _is_bare_literal(text: str, start: int, value: str, random: bool, bare_values: bool) -> bool:
    """Whether an unquoted value is a literal. In code it is one only inside a string, such as a query or a setting."""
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
    if not random or is_made_up(value) or not re.fullmatch(r"[\w+/=.~:-]+", value):
        return None
    if word in ("key", "pass", "pwd") and not _KEY_NAME.search(name):
        return Severity.MEDIUM if word == "key" and name != "key" and len(value) >= 32 else None
    return Severity.HIGH


# Passwords made of plain words, which only their name distinguishes from a label or a message

# These run on lower-cased text. A value may hold only words, digits and separators.
_WORDS = r"[a-z0-9]++(?:(?:[ _-]|,[ ])[a-z0-9]++){0,23}[!?]?"
_PHRASE_ASSIGNMENTS = [
    re.compile(
        rf"""{name} (?: ["']? \]? [ ]{{0,40}} (?: (?::[ ]?str(?:ing)?[ ])? (?P<set>:?=) | => | : ) [ ]{{0,40}} )
        (?: b?(?P<quote>["']) (?P<quoted>{_WORDS}) (?P=quote) | (?P<bare>{_WORDS}) (?=[ ]*\r?$|[ ]+\#) )""",
        re.VERBOSE | re.MULTILINE,
    )
    for name in ("pass(?:word|wd|phrase|(?<=_pass))", "secret(?:_?key)?")
]
# The text around a password that is not assigned. These are case-sensitive, to tell a setting from a field.
_PHRASE_PLACES = [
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
_MIN_LENGTH = 6
_NAME_OF_SOMETHING_ELSE = re.compile(
    r"fake|mock|dummy|example|sample|hash|encrypted|sealed|existing|forgot|reset|change|confirm|show|hide|invalid"
    r"|wrong|label|enter|error|repeat|require|missing|update|(?<![a-z])(?:is|has|use|ask|no|type|field|key|tls|pull)_?$"
)
_TRANSLATIONS = re.compile(
    r"(?i)(?:^|/)(?:i18n|l10n|locales?|langs?|languages|translations?)/|messages\w*\.(?:properties|json)$"
)
_NON_PASSWORD_WORDS = frozenset(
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
    for match in (match for pattern in _PHRASE_PLACES for match in pattern.finditer(text)):
        if _names_a_password(lowered, match.start()) and _could_be_password(match[1]) and not match[1].isupper():
            yield Secret("password", (match.span(1),), Severity.MEDIUM)
    for match in (match for pattern in _PHRASE_ASSIGNMENTS for match in pattern.finditer(lowered)):
        start, end = match.span("quoted" if match["quote"] else "bare")
        value = text[start:end]
        # To a shell, what follows `NAME= ` or `NAME=word ` is a command.
        is_literal = match["quote"] or (bare_values and not (match["set"] and " " in match[0] and _is_shell(path)))
        if not (is_literal and _names_a_password(lowered, match.start()) and _could_be_password(value)):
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


def _could_be_password(value: str) -> bool:
    """Whether the value could be a password, and is not a label, a message or the name of a variable."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", value)
    is_variable = value.isupper() and "_" in value
    has_label_word = not _NON_PASSWORD_WORDS.isdisjoint(word.lower() for word in words)
    return len(value) >= _MIN_LENGTH and not (is_variable or has_label_word or _is_not_secret(value))


# Passwords with no name: in a URL, a header, a command line or a call

_URL = re.compile(r"""://([^\s:/@"'`]{0,100}+):([^\s/"'`]{3,200})@([\w.-]{1,200}|\[::1\]|(?=[${]))""")
_GO_ADDRESS = re.compile(r"""\b(\w{1,100}+):([^\s"'`]{3,200})@tcp\(([\w.-]{1,200})""")
_LOCAL_HOST = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]|[\w-]+|host\.docker\.internal")
_GENERIC_PASSWORD = re.compile(
    r"(?:my|your|the|some|db|user|api|access|pass|word|wd|pwd|secret|token|key)+|bar|foo|baz"
)

# These run on lower-cased text. Each starts with a literal, which `re` finds quickly.
_HEADERS = [re.compile(rf"{scheme} ([\w+/.~-]{{16,}}+={{0,2}})(?![(\[])") for scheme in ("bearer", "basic", "token")]
_SECRET_NAME = r"(?:pass(?:word|wd)?|secret|token|_key)"
_PREFIXES = [
    re.compile(rf"""{prefix}["']?([^{ACTIVE}]{{6,200}}+)(?![({{])""")
    for prefix in (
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
        if _is_not_secret(password) or password == user or _GENERIC_PASSWORD.fullmatch(password.lower()):
            continue
        if spans := maskable(text, *match.span(2)):
            local = _LOCAL_HOST.fullmatch(host) and not looks_random(password)
            severity = Severity.LOW if local else _strength(password) or Severity.MEDIUM
            yield Secret("connection-string", spans, severity)


def arguments(text: str, lowered: str) -> Iterator[Secret]:
    for span, value in _found(_HEADERS, text, lowered):
        if looks_random(value) and not value.startswith("eyJ"):
            yield Secret("password", (span,))
    for span, value in _found([*_PREFIXES, *_CALLS], text, lowered):
        is_name = re.fullmatch(r"[A-Z\d]+|[A-Za-z_]\w*(?:\.\w+)+", value) and not looks_random(value)
        if not is_name and (severity := _strength(value)) and (spans := maskable(text, *span)):
            yield Secret("password", spans, severity)


def _found(patterns: list[re.Pattern[str]], text: str, lowered: str) -> Iterator[tuple[Span, str]]:
    for pattern in patterns:
        for match in pattern.finditer(lowered):
            if not _is_not_secret(value := text[slice(*match.span(1))]):
                yield match.span(1), value
