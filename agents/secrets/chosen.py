"""Finds words in the shape of a password that a person chose, whatever syntax holds them. They are only masked."""

import re
from collections.abc import Iterator

from agents.secrets.named import is_translation, syntax_of
from agents.secrets.names import meaning
from agents.secrets.secret import Secret, TextRange, is_placeholder

# Every such word has a digit, which is quick to find. Its start is then read backwards.
_FROM_FIRST_DIGIT = re.compile(r"\d(?<=[^\W\d_]\d|[!#$^&*@]\d)[\w!#$^&*@]*+")
_START = re.compile(r"[\w!#$%^&*@]*")
_ACCOUNT_OR_OPTION = re.compile(r"(?<=-)[pP](?=[A-Z])|[a-z]\w*%")
_HOST = re.compile(r"(?<=\d)@[a-z]\w*$")

_BY_THE_RULES = re.compile(r"(?=.*[A-Z])(?=.*[^\W\d_A-Z]{3})(?=.*[!#@$^&*])[^\W\d_](?:[^\W_]|[!#@$%^&*]){7,31}")
"""Capitals, small letters, digits and a symbol, as password rules demand."""
_EXPRESSION = re.compile(
    r"&&|[a-z\d][*&^$][\w*&^$]*$|![A-Z]{1,2}\d+$|[#@]v?\d\d?$|(?i:issue|bug|fix|ticket)\w*#\d+$|#[a-z][a-z]+[A-Z]"
)
"""Arithmetic, an inner class, a spreadsheet's cell, an issue, a version or a method."""
_WORD_AND_NUMBER = re.compile(r"\$?[^\W\d_]{4,20}[!#@]?(?:\d{2,8}[!#$*]*|\d[!#$*]+|\d{1,4}[^\W\d_A-Z]{2,12})")
_TECHNICAL = re.compile(
    r"(?i).*(?:[a-z](?:16|32|64|128|256|384|512|1024|2048|4096|25519)|(?:pkcs|rfc|iso|cve|python|[a-z]base)\d+|auth\d\w+)"
)

_SIGN_IN = re.compile(
    r"(?i)pass(?:w|phrase|\b)|pwd|\bpw\b|\bsecret\b|login|logon|sign_?in|auth(?!or\b)|\bcred(?!it)|identified"
    r"|(?:[\s\"']-p[ =]?|\s/p:|(?:\s-[ua]|user)[ =][\"']?[\w.@\\-]+[:%,])[\"']?\Z"
)
_LEAD_LENGTH = 100
_OPENS_STRING = re.compile(r"""(?:["']|\w[:%]|\[\[|q\()\Z""")
_CLOSES_STRING = re.compile(r"""\\?["']|\]\]|\)\s""")
_BEFORE_SQL_PASSWORD = re.compile(r"(?i)identified by \Z")
_STARTS_VALUE = re.compile(r"(?:[:=|>]|--)\s*\Z")


def chosen_passwords(text: str, path: str) -> Iterator[Secret]:
    """A word that follows password rules is enough by itself. A word with a number needs a sign of signing in."""
    if is_translation(path):
        return
    is_code, name = syntax_of(path) == "code", meaning(path.rpartition("/")[2])
    is_list = not is_code and name is not None and name.holds == "password"
    for start, end in _words_with_digits(text):
        word = text[start:end]
        by_the_rules = _BY_THE_RULES.fullmatch(word) and not _EXPRESSION.search(word)
        if not (by_the_rules or _WORD_AND_NUMBER.fullmatch(word)) or _TECHNICAL.fullmatch(word):
            continue
        if not _is_literal(text, start, end, is_code) or is_placeholder(word):
            continue
        if by_the_rules or is_list or _is_signing_in(text, start, end):
            yield Secret("fragment", ((start, end),))


def _words_with_digits(text: str) -> Iterator[TextRange]:
    """Yields each without the option or the account before it, and the host after it."""
    for match in _FROM_FIRST_DIGIT.finditer(text):
        digit, end = match.span()
        if end - digit > 32:
            continue
        start = digit - _START.match(text[max(0, digit - 40) : digit][::-1]).end()  # type: ignore[union-attr]
        prefix, host = _ACCOUNT_OR_OPTION.match(text, start, digit), _HOST.search(text, digit, end)
        yield prefix.end() if prefix else start, host.start() if host else end


def _is_literal(text: str, start: int, end: int, is_code: bool) -> bool:
    """Whether the word is a whole value: no part of a path, a variable or a call."""
    before, after = text[max(0, start - 2) : start], text[end : end + 2]
    if is_code and not _BEFORE_SQL_PASSWORD.search(text, max(0, start - 14), start):
        return bool(_OPENS_STRING.search(before) and _CLOSES_STRING.match(after))
    is_path = before.endswith(("/", ".", "\\")) and not after.startswith("@")
    return not (is_path or text[start] == "$" or re.match(r"[(\[/=]|[.:-]\w", after))


def _is_signing_in(text: str, start: int, end: int) -> bool:
    """Whether the word's line, or a heading above it, mentions signing in, or the word is in `user/word@host`."""
    above, _, lead = text[max(0, start - _LEAD_LENGTH) : start].rpartition("\n")
    if lead.startswith("|") or (not lead.strip() and _STARTS_VALUE.search(above)):
        lead = (above if lead.strip() else above.rpartition("\n")[2]) + lead
    return bool(_SIGN_IN.search(lead)) or (lead.endswith((":", "/")) and text.startswith("@", end))
