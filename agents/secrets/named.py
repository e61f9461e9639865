"""Finds the value that belongs to a name such as `password`: assigned to it, in a neighbouring field, or after it."""

import re
from collections.abc import Iterator
from typing import Literal

from agents.secrets.names import NameMeaning, credential_names
from agents.secrets.secret import ACTIVE, Secret, TextRange
from agents.secrets.values import is_generated, is_substitute, is_typed, judge

Syntax = Literal["code", "shell", "settings", "prose", "mixed"]
"""It decides whether an unquoted word is a value or a variable. `mixed` is text of unknown origin, such as a log."""

_SYNTAXES: dict[Syntax, re.Pattern[str]] = {
    "mixed": re.compile(r"\A\Z"),
    "prose": re.compile(r"\.(?:mdx?|rst|adoc|txt)$"),
    "settings": re.compile(
        r"(?:\.(?:properties|ini|cfg|conf|cnf|acl|http|mk|robot)|Makefile|credentials|[/.]\w*config)$"
    ),
    "shell": re.compile(
        r"(?:^|/)(?:\.env[^/]*|[^/]*Dockerfile[^/]*|[^/.]+|\.\w+)$|\.(?:env|ya?ml|(?:ba|z)?sh|bat|cmd)$"
    ),
}
_SETTINGS_RC = re.compile(r"(?:npm|pypi|yarn)rc$")
_TRANSLATIONS = re.compile(
    r"(?i)(?:^|/)(?:i18n|l10n|locales?|langs?|languages|translations?|values-[a-z]{2}[\w-]*)/"
    r"|messages\w*\.(?:properties|json)$|\.(?:pot?|arb|xlf|xliff|ftl|strings)$|\.[a-z]{2}(?:-\w+)?\.resx$"
    r"|(?:^|/)(?:ar|cs|da|de|el|en|fa|fi|fr|he|hu|it|ja|ko|nb|nl|pl|pt|ro|ru|sv|th|tr|vi|zh)(?:[_-]\w\w)?\.(?:json|ya?ml)$"
)

_QUOTED = r"""[bru@]?(?P<quote>"{3}|'{3}|\\?["'`])(?P<quoted>[^\n"'`](?:(?!(?P=quote)).){0,4096}+)(?P=quote)"""
_BARE = rf"(?P<bare>[^{ACTIVE},&\[]{{1,4096}}+(?:&(?!\w+=)[^{ACTIVE},&\[]{{1,100}}+)?)(?![(\[{{])"
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_ELEMENT = r">\s{0,80}(?:<!\[CDATA\[)?(?P<quoted>[^<>\n]{1,4096}?)(?:\]\]>)?\s{0,80}</"


def _compile(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.VERBOSE) for pattern in patterns]


# Each of these is tried at the end of a name.
_ASSIGNED = _compile(
    rf"""(?:\\?["'])? \]? [ \t]{{0,40}}
        (?P<operator> (?: :[ \t]?[\w&'\[\]|.? ]{{1,30}}? | (?i:(?:as[ ])?string) | \[\] ) [ \t]{{0,40}} = (?!=)
          | := | => | <- | [=!]==? | (?:\?|\|\|)?= | :(?![?+:])(?:-(?=[^\s}}]+\}}))? )
        [ \t]{{0,40}} (?: (?:\[\]byte)? \(? \s{{0,80}} (?=["']) | [>|]-?\r?\n[ ]{{1,80}}
          | (?<=:[ ]) (?:&[\w-]+|!!str) [ ] )?
        {_VALUE} (?! [ ]value= )""",
    rf"""["'\])]{{0,2}} [ ] (?P<operator> \|\| | \?\? | or ) [ ] {_QUOTED}""",
    rf"""(?P<operator> (?:\.equals)? \( ) {_QUOTED} \)""",
    rf"""(?P<operator>) [ ] {_QUOTED} (?= [ ;}}\r]*(?:\n|\Z) | [ ]: )""",
    rf"""(?: ["'] [^<>\n]{{0,100}} | </key>\s{{0,80}}<string )? (?P<operator>) {_ELEMENT}""",
)
_SECOND_ARGUMENT = re.compile(rf"""["'],\s{{0,80}}{_QUOTED}\s{{0,80}}\)""")
_AFTER_FLAG = re.compile(rf"""(?:[ ]+|["'],\s{{0,80}}(?=["'])|["']?\r?\n[ ]*-[ ])(?![-$]){_VALUE}""")
_ALONE = re.compile(rf"[ \t]+{_VALUE}(?=[ ;\r]*(?:\n|\Z))")
_IN_A_SENTENCE = re.compile(
    r"""[*_`"']{0,3}(?:[ ](?:for|of|to)[ ][\w .@-]{1,30}?(?=:|[ ]is[ ]))?"""
    r"""(?:[ ]?(?P<colon>[:：=])[*_]{0,2}[ \t]{0,4}|[ ](?:is|was|to|[|–—-]):?[ ]+|[是为]|[ ])"""
    r"""(?:[*`"']{1,2})?(?P<bare>[^\s`"'，。]{6,200}?)(?=[*`"']{0,2}[.,)]?(?:\s|[，。]|\Z))"""
)
# The rest of a record, up to its field for the value.
_VALUE_FIELD = r"""
    (?: (?! \} | /> | </(?!name|key) | \n[ ]*-[ ] | :\r?\n | (?<!</)\b(?i:name|key)["']?[ ]*[:=>] ) [\s\S] ){1,300}?
    (?<![^\s<"':,{]) (?i: \w{0,20}value | default )"""
_NEIGHBOUR = _compile(rf"""{_VALUE_FIELD} ["']? [ ]* [:=] [ ]* {_VALUE}""", rf"{_VALUE_FIELD} {_ELEMENT}")
_LOOSE_WORD = re.compile(r"""(?<=[\s"'`=])(?:\w++[!#%^@][\w!#$%^@-]*+|[A-Za-z\d]{20,39}+)(?=[\s"'`,]|\.\s|\Z)""")
_MENTION = re.compile(r"[\w-]+[#@]\w+")
_OPENS_RECORD = re.compile(r"""["']?[ ]?[:=](?:[ ]?\{|(?=\r?\n))""")
_REST_OF_LINE = re.compile(r"[^\r\n]{1,300}?(?=[ \t]+\#|[ \t]*\r?(?:\n|\Z))")

# Each of these is tried on the text before a name.
_NAME_FIELD = r"""(?i:name|key|variable)["']?[ ]*[:=> ][ ]*["']?\Z"""
_IN_NAME_FIELD = re.compile(_NAME_FIELD)
_VALUE_BEFORE = re.compile(rf"""(?i:value)["']?[ ]*[:=][ ]*{_VALUE},?\s+["']?{_NAME_FIELD}""")
_FIRST_ARGUMENT = re.compile(r"""(?i:get|getenv|env|put|set|setdefault|property|define|fetch|header|add)\(\s*["']\Z""")
_DIRECTIVE = re.compile(r"[ \t]*(?:ENV |ARG )?")
_COMMENT = re.compile(r"[ \t]*(?:#|//|/?\*|--)")
_IN_A_STRING = re.compile(r"(?:; ?|[?&]|\w=[\w.-]+ )\Z")

_DOTTED = re.compile(r"[-+!*&@$#.]?[A-Za-z_]\w*(?:(?:\??\.|->|::?)[A-Za-z_]\w*)+[.:!?]?")


def is_translation(path: str) -> bool:
    return bool(_TRANSLATIONS.search(path))


def syntax_of(path: str) -> Syntax:
    if _SETTINGS_RC.search(path):
        return "settings"
    return next((syntax for syntax, paths in _SYNTAXES.items() if paths.search(path)), "code")


def named_values(text: str, lowered: str, path: str) -> Iterator[Secret]:
    syntax, only_labels = syntax_of(path), is_translation(path)
    covered = 0, 0
    for start, end, name in credential_names(text, lowered):
        if covered[0] <= end <= covered[1]:  # The name is a part of the last value.
            continue
        before = text[max(0, start - 80) : start].rpartition("\n")[2]
        candidates = _in_syntax(text, (start, end), before, name, syntax)
        secret = next(filter(None, candidates), None) or _in_sentence(text, end, before, name, syntax)
        secret = secret or _nearby(text, end, name, syntax)
        if secret and (not only_labels or any(is_generated(v) and not v.isalpha() for v in secret.values(text))):
            covered = secret.spans[0]
            yield secret


def _in_syntax(text: str, span: TextRange, before: str, name: NameMeaning, syntax: Syntax) -> Iterator[Secret | None]:
    """Judges each value that some language or format would attach to the name."""
    start, end = span
    for pattern in _ASSIGNED:
        if match := pattern.match(text, end):
            assigned = match["operator"] not in (":", "=>") or syntax in ("shell", "settings")
            for value in _literals(text, match, text[start:end], before, syntax):
                yield judge(text, value, name, assigned=assigned)
    if _IN_NAME_FIELD.search(before):
        yield from _neighbours(text, end, name, syntax)
        if match := _VALUE_BEFORE.search(text, max(0, start - 300), start):
            yield _field(text, match, name, syntax)
    elif opening := _OPENS_RECORD.match(text, end):
        yield from _neighbours(text, opening.end(), name, syntax)
    if text[start] == "-":
        match = _AFTER_FLAG.match(text, end)
        is_sentence = syntax != "shell" and match and (match["bare"] or "").isalpha()
        yield judge(text, _span(match), name) if match and not is_sentence else None
    elif syntax in ("shell", "settings") and _DIRECTIVE.fullmatch(before) and (match := _ALONE.match(text, end)):
        is_command = syntax == "shell" and not before.strip() and (match["bare"] or "").isalpha()
        yield None if is_command else judge(text, _span(match), name)
    elif (match := _SECOND_ARGUMENT.match(text, end)) and _FIRST_ARGUMENT.search(before):
        yield judge(text, _span(match), name, assigned=True)


def _span(match: re.Match[str]) -> TextRange:
    return match.span("quoted" if match.groupdict().get("quoted") else "bare")


def _literals(text: str, match: re.Match[str], name: str, before: str, syntax: Syntax) -> Iterator[TextRange]:
    """Yields the readings of an assigned value, longest first, unless it is a variable or a command."""
    start, end = span = _span(match)
    value = text[start:end]
    if match["quoted"]:
        yield span
    elif syntax == "settings" or (syntax == "shell" and match["operator"] == ":"):
        if rest := _REST_OF_LINE.match(text, start):
            yield rest.span()
        yield span
    elif syntax == "shell":
        if not re.fullmatch(r"=[ \t]+", text[match.start() : start]):  # What follows `NAME= ` is a command.
            yield span
    elif not _DOTTED.fullmatch(value):
        # In code, an unquoted value is a literal only inside a string, such as a query or a block of settings.
        is_setting = (name.isupper() and before.strip() in ("", "export", "-")) or _IN_A_STRING.search(before)
        is_variable = re.fullmatch(r"[A-Z\d]+|\w*_\w*", value) or text.startswith(",", end)
        if (is_setting and not is_variable and text[match.start() : start] == "=") or (
            len(value) >= 16 and is_generated(value) and re.fullmatch(r"(?=.*\d[A-Za-z].*\d)[\w+/=%-]+", value[:200])
        ):
            yield span


def _neighbours(text: str, position: int, name: NameMeaning, syntax: Syntax) -> Iterator[Secret | None]:
    return (_field(text, match, name, syntax) for pattern in _NEIGHBOUR if (match := pattern.match(text, position)))


def _field(text: str, match: re.Match[str], name: NameMeaning, syntax: Syntax) -> Secret | None:
    return judge(text, _span(match), name) if match["quoted"] or syntax != "code" else None


def _nearby(text: str, end: int, name: NameMeaning, syntax: Syntax) -> Secret | None:
    """Finds a word soon after the name that can only be a password, whatever syntax joins them. It is only masked."""
    is_vague = name.holds == "unknown"
    for match in _LOOSE_WORD.finditer(text, end, end + 160) if syntax == "prose" or not is_vague else ():
        word, start = match[0], match.start()
        is_literal = syntax != "code" or text[start - 1] in "\"'"
        if not is_literal or start > end + 100 or is_substitute(word) or (is_vague and _MENTION.fullmatch(word)):
            continue
        lines_between = text.count("\n", end, start)
        if (is_typed(word) and lines_between < 2) or (word.isalnum() and is_generated(word) and not lines_between):
            return Secret("fragment", (match.span(),))
    return None


def _in_sentence(text: str, end: int, before: str, name: NameMeaning, syntax: Syntax) -> Secret | None:
    """Finds a value that people's words attach to the name, as in "the password is …". It is masked, not reported."""
    if (syntax == "code" and not _COMMENT.match(before)) or not (match := _IN_A_SENTENCE.match(text, end)):
        return None
    value = match["bare"]
    ends_line = re.match(r"""[*`"'.]{0,3}[ \r]*(?:\n|\Z|\()""", text[match.end() : match.end() + 20])
    is_stated = syntax == "prose" and ((match["colon"] and ends_line) or re.fullmatch(r"[^\W\d_]{4,}\d{2,}\W?", value))
    if not (is_stated or is_generated(value) or is_typed(value)) or _DOTTED.fullmatch(value) or "(" in value:
        return None
    secret = judge(text, match.span("bare"), name, assigned=True)
    return secret and Secret("fragment", secret.spans)
