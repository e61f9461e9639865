"""Judges a value in a place where a credential could be: whether to mask it, and how certain a secret it is."""

import re
from dataclasses import replace

from agents.secrets.names import PASSWORD, NameMeaning, meaning, words_of
from agents.secrets.secret import (
    MASK,
    Secret,
    SecretKind,
    TextRange,
    decoded,
    encodes_code,
    inactive_spans,
    is_made_up,
    is_placeholder,
    looks_random,
    maskable,
)
from config.fields import Severity

MIN_LENGTH = 6
_MAX_KEY_LENGTH = 160
"""A longer value is more often ciphertext or a certificate than a key."""
_MASK_ONLY: tuple[SecretKind, Severity] = "fragment", Severity.LOW
_HARMLESS = None, Severity.LOW

_REFERENCE = re.compile(
    r"""
      ^[$%@!*&] (?!(?:.*\d[A-Za-z]){2}) \{? [A-Za-z_][\w.:-]* [%@}]? $                                      # variables
    | \$\{ | ^\$\( | \{\{ | \#\{ | \{\w*\} | ^%[(\w] | ^<.*>$ | ^\[.*\]$                                    # templates
    | ^[a-z][a-z0-9+]*:// | ^(?:arn|vault|env|file|urn|secret|classpath): | ^rds!                           # pointers
    | ^[~.]{0,2}/[a-z_.-]+(?:/|$) | ^[\w./-]+\.[a-z]{2,5}$                                                   # files
    | ^[~^<>=v]*\d+\.\d | ^0x[0-9a-fA-F]{1,40}$                                                # versions and addresses
    | ^\$(?:2[aby]|argon2\w*|pbkdf2[\w-]*|[156y])\$ | ^pbkdf2[_:] | ^sha\d+[-:]                              # hashes
    | ^(?:pk_live_|pk_test_|phc_|pk\.eyJ|sb_publishable_|pub[\da-f]{32}$|age1\w{58}$)        # keys made to be published
    | ^\^ .* \$$ | \[\^?\w-\w | \\[dswux] | \(\?                                                             # patterns
    """,
    re.VERBOSE,
)
# A tool's own marker, or the base64 of the header that OpenSSL, Fernet, AWS KMS or Google's KMS writes.
_CIPHERTEXT = re.compile(
    r"(?i:enc|encrypted|secure|kms)[(\[:]|EJ\[|\{[\w+/=-]+\}|!vault|U2FsdGVkX1|gAAAAA|AQI[CD]A|CiQA"
)
_SALTED_HASH = re.compile(r"(?:\$\w{1,12}|(?i:scram|scrypt|pbkdf2|argon2|bcrypt|sha|md5)[\w:-]*)\$.{20}")
_TEST_VALUE = re.compile(r"(?:^|[\W_])(?:test|fake|mock|todo|not)(?:[\W_]|$)|^(?:my)?(?:pass(?:word)?|secret)\d?$")
_WORDS = re.compile(r"[^\W_]++(?:(?:[ _-]|, )[^\W_]++){0,23}[!?]?")
_JOINED = re.compile(r"[-+!*&@$#.]?[^\W_]+(?:(?:\?\.|->|::|[-_./:])[^\W_]+)+[.:!?*]?")
_ALGORITHM = re.compile(
    r"(?i:hmac|pbkdf2|argon2|bcrypt|scrypt|oauth|pkcs\d|(?:sha-?|[ehpr]s)(?:256|384|512)|aes-?(?:128|256)"
    r"|chacha20|25519|(?:sec|nist)p\d{3})"
)
_ORDINARY_FORM = re.compile(
    r"""
      [A-Z]+ | (?:[A-Z]?[a-z]{3,}+)+                                # a word of some language
    | (?:[a-z]+\d{0,2}-){2,} [a-z\d]{5,10}                          # a resource's name with a generated suffix
    | [\dA-F]{40}                                                   # a PGP key's fingerprint
    | [A-Za-z]+\d* (?:\$[A-Za-z]{3,}\d*){2,}                        # the path of a form's field
    | (?:input|form|div)? \#[a-z][\w-]* | [^!@#$%^&*]+ =[\w"'] [^!@#$%^&*]*   # a selector, or a name and its value
    | [A-Za-z]?[\d.]+ (?:,[\w.-]+){4,}                              # a list of numbers, such as a drawing's path
    | .* &\#?\w{2,8}; .*                                            # text with an HTML entity
    | .* [\u0e00-\u0e7f\u3040-\u9fff]{4} .*                         # a sentence in a script that has no spaces
    """,
    re.VERBOSE,
)
"""Values that may look generated or typed, but are often something ordinary."""
_DIGITS_FOR_LETTERS = re.compile(r"[A-Za-z]{2}[013457][a-z]+[013457][a-z]{2}")
"""A word that is spelled with digits, as people do in passwords. A name such as `k8s` or `oauth2client` has one."""
_COMMAND_WORD = re.compile(r"[a-z./-]+")
_RUN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LABEL_WORDS = frozenset(
    """
    name id please enter must should cannot not if else your required optional invalid incorrect missing empty unknown
    string hidden masked unchanged undefined enabled disabled default inherit prompt boolean nullable hashed bcrypt
    filtered removed function object number postgres postgresql mariadb mongodb rabbitmq minioadmin elastic testing
    """.split()  # noqa: SIM905
)


def judge(text: str, span: TextRange, name: NameMeaning, *, assigned: bool = False) -> Secret | None:
    """Rates the value of a name. It is high only if it cannot be read as a name or a label.

    Plain words are reported only if they are `assigned`, because in a map they are often a label.
    """
    return _judge(text, span, name, assigned) or _noise(text, span)


def _judge(text: str, span: TextRange, name: NameMeaning, assigned: bool) -> Secret | None:
    value = text[slice(*span)]
    if len(value) < MIN_LENGTH or is_substitute(value):
        is_string = text[span[0] - 1 : span[0]] in ("'", '"')
        return Secret("fragment", (span,)) if name == PASSWORD and is_string and _is_unusual_password(value) else None
    if len(value) % 4 == 0 and not value.isalpha() and (plain := decoded(value)):
        # What counts is the text that the base64 stands for, which may be `user:password`.
        password = plain.rfind(":") + 1
        inner = judge(plain, (password, len(plain.rstrip())), PASSWORD if password else name, assigned=assigned)
        return replace(inner, spans=(span,)) if inner else Secret("fragment", (span,))
    kind, severity = _rate(value[:300], name, assigned)
    spans = kind and ((span,) if _WORDS.fullmatch(value) else maskable(text, *span))
    return Secret(kind, spans, severity) if kind and spans else None


def _noise(text: str, span: TextRange) -> Secret | None:
    """Masks a value that is too full of brackets and spaces to pass for a password. What could be a command stays."""
    pieces = inactive_spans(text, *span) if _is_noise(text[slice(*span)]) else ()
    spans = tuple(piece for piece in pieces if not _COMMAND_WORD.fullmatch(text, *piece))
    return Secret("fragment", spans) if spans else None


def _rate(value: str, name: NameMeaning, assigned: bool) -> tuple[SecretKind | None, Severity]:
    chosen = name.holds in ("password", "secret") and not name.qualified
    if _SALTED_HASH.match(value):
        return _MASK_ONLY
    if is_generated(value):
        if name.holds == "unknown" or len(value) > _MAX_KEY_LENGTH or not (chosen or len(value) >= 16):
            return _MASK_ONLY
        return "password", Severity.MEDIUM if is_made_up(value) or _ORDINARY_FORM.fullmatch(value) else Severity.HIGH
    if chosen and (is_typed(value) or (name.holds == "password" and _DIGITS_FOR_LETTERS.search(value))):
        return "password", Severity.MEDIUM if _ORDINARY_FORM.fullmatch(value) else Severity.HIGH
    if not _could_be_password(value):
        return _HARMLESS
    if not chosen:
        return _MASK_ONLY if name.holds == "key" and re.fullmatch(r"(?=.*\d)\S{8,}", value) else _HARMLESS
    has_more_than_words = not _JOINED.fullmatch(value) and re.search(r"\d|[^\w ,-].", value)
    if has_more_than_words or (assigned and name.holds == "password"):
        return "password", Severity.MEDIUM
    return _HARMLESS if not assigned and re.match(r"[A-Z][a-z]* ", value) else _MASK_ONLY


def is_substitute(value: str) -> bool:
    """Whether the value stands in for a secret, as a placeholder, a reference or ciphertext does, or is code."""
    start = value[:200]
    found = _REFERENCE.search(start) or _CIPHERTEXT.match(start) or _TEST_VALUE.search(start.lower())
    return bool(found) or MASK in value or is_placeholder(value) or encodes_code(value)


def is_generated(value: str) -> bool:
    """Whether a program must have made the value. Names of headers, algorithms and resources can look random too."""
    value = value[:200]
    if re.search(r"\s", value) or _ALGORITHM.search(value):
        return False
    if _JOINED.fullmatch(value):
        parts = re.findall(r"[^\W_]+", value)
        has_word = any(re.fullmatch(r"(?i:(?=.*[g-z]))(?:[A-Z]?[a-z]{3,}|[A-Z]{4,})", part) for part in parts)
        if has_word and not any(map(is_generated, parts)):
            return False
    if len(value) >= 16:
        return looks_random(value)
    return len(value) >= 10 and value.isalnum() and len(_RUN.findall(value)) * 2 > len(value)


def is_typed(value: str) -> bool:
    """Whether the value mixes letters, digits and symbols as password rules demand, and no name or label does."""
    has_all = re.search(r"[^\W\d_]", value) and re.search(r"\d", value) and re.search(r"[!@#$%^&*+=?~]", value)
    return bool(has_all) and 8 <= len(value) <= 200 and " " not in value and not _JOINED.fullmatch(value)


def _is_unusual_password(value: str) -> bool:
    """Whether a value that is too short to judge, or is dotted like a file's name, could still be a password."""
    if re.fullmatch(r"[a-z]{3,}(?:\.[a-z]{3,}){2,}", value):
        return _could_be_password(value.replace(".", " ")) and not is_placeholder(value)
    return bool(re.fullmatch(r"(?=.*\d)[A-Za-z\d]{4,5}", value)) and not meaning(value)


def _is_noise(value: str) -> bool:
    """Whether the value is drawn from the whole keyboard, as a salt is. Code and patterns have words and repeats."""
    if not 24 <= len(value) <= 200 or MASK in value or re.search(r"[a-z]{7}|\\[dsw]|a-z|0-9", value):
        return False
    is_varied = len(set(value)) * 2 > min(len(value), 80) and len(set(re.findall(r"[^\w\s]", value))) >= 8
    return (
        is_varied and len(re.findall(r"[A-Z]", value)) * 8 >= len(value) and len(_RUN.findall(value)) * 4 > len(value)
    )


def is_plain(value: str) -> bool:
    """Whether the value is a word, a name or a number, which code may well use for something else."""
    return bool(re.fullmatch(r"[^\W\d]+(?:[ .-][^\W\d]+)?|[a-z_-]+|\d+", value)) and not looks_random(value)


def _could_be_password(value: str) -> bool:
    """Whether the value could be a password, and is not a label, a message or the name of something."""
    if _ALGORITHM.search(value) or re.fullmatch(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+", value):
        return False
    if not _WORDS.fullmatch(value):
        return " " not in value and not _JOINED.fullmatch(value)
    if re.search(r"\d", value) and not re.search("[ _-]", value):
        return True
    words = words_of(value).split()
    return len(words) >= 12 or not any(word in _LABEL_WORDS or meaning(word) for word in words)
