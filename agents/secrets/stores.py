"""Finds the values in a file that exists to hold credentials. All but the plainly harmless ones are masked."""

import posixpath
import re
from collections.abc import Iterator

from agents.secrets.named import is_translation
from agents.secrets.names import PASSWORD, UNKNOWN, NameMeaning, meaning, words_of
from agents.secrets.secret import MASK, Secret, TextRange, inactive_spans, is_placeholder, looks_random
from agents.secrets.values import is_typed, judge

_SETTINGS = re.compile(
    r"""(?:^|/) (?:
        \.env (?:rc|[._-][\w.-]+)? | [^/]*\.(?:env|tfvars|tfstate|ovpn) | \.dev\.vars
      | \.(?:npmrc|pypirc|s3cfg|boto|my\.cnf)
      | kubeconfig | rclone\.conf | (?:key|keystore|signing)\.properties | \.?(?:secrets|credentials)
      | (?:[^/]*[._-])? (?:secrets?|credentials?|passwords) (?:\.[\w-]+)? \. (?:ya?ml|json|toml|ini|properties|cfg|conf)
    ) $""",
    re.VERBOSE | re.IGNORECASE,
)
_SOURCE_CODE = re.compile(r"^\.github/|\.(?:[cm]?[jt]s|py|rb|php|go)$")
_SETTING = re.compile(
    r"""(?<![\w.-]) (?P<name>[\w.-]{1,100}+) ["']? [ \t]* (?:=|:(?!//)) [ \t]*
    (?: "(?P<double>(?:\\.|[^"\n])*+)" | '(?P<single>[^'\n]*+)'
      | (?P<bare>[^\s"'\[{][^\r\n]*?) (?=[ \t]\#|[ \t\r]{0,40}$) )""",
    re.VERBOSE | re.MULTILINE,
)
_UNNAMED = re.compile(r"""(?m)[\[,][ ]*"([^\s"]{8,200})"(?![ ]*:)|^[ ]*"?([\w+/!#%@-]{8,200}=*)[", \r]*$""")
"""A list's item, or a line of a value that has several."""
# Files in which a password is known by its place on the line.
_PASSWORD_LISTS = [
    (re.compile(paths), re.compile(value, re.MULTILINE))
    for paths, value in (
        (r"(?:^|/)(?:[._]netrc|\.authinfo)$", r"(?<!\S)(?:password|account)\s+(\S+)"),
        (r"(?:^|/)\.?pgpass(?:\.conf)?$", r"^(?!#)(?:[^:\n]*:){4}([^\r\n]+)"),
        (r"(?i)user[_-]?list[^/]*$|pgbouncer", r'^[ \t;]*+"(?:[^"\n]|"")*+"[ \t]++"((?:[^"\n]|"")++)"'),
    )
]
_KEY_FILE = re.compile(
    r"(?i)\.(?:key|ppk|token|secret|pass|pwd?|password)$|(?:^|/)\.?secrets?/[^/.]+(?:\.txt)?$|htpasswd$"
    r"|(?:^|[/._-])(?:pass(?:word|wd)?|secret|token|api_?key)s?(?:\.txt)?$"
)
_LONE_VALUE = re.compile(r"(?m)^(?:[\w.@-]{1,60}:(?=\S))?([^\s#-]\S{5,})[ \r]*$")

_SECRET_KIND = re.compile(r"""\bkind["']?:[ ]*["']?Secret\b""")
_DOCUMENT = re.compile(r"(?ms).+?(?=^---|\Z)")
_DATA = re.compile(r"""(?m)^([ ]*)["']?(data|stringData)["']?:[ {]*\r?\n((?:\1[ ].*\n?|[ \r]*\n|\{\{.*\n)+)""")
_INLINE_DATA = re.compile(r"""\b(?:data|stringData)["']?: ?\{([^{}\n]+)\}""")
_INLINE_ENTRY = re.compile(r"""([\w.-]{1,100}+)["']?: ?["']?([^"',]+)""")
_ENTRY = re.compile(
    r"""(?m)^[ ]*(?:["']?(?P<name>[\w.-]+)["']?[ ]?[:=][ ]*)?"""
    r"""["']?(?P<value>[^\s"'#][^\r\n]*?)["']?,?(?:[ ]+#.*)?[ \r]*$"""
)
_ROW = re.compile(r"[^\r\n]+")
_CELL = re.compile(r'(?:"([^"]*)"|([^,]*))(?:,|\Z)')

_REFERENCE = re.compile(r"\$\{|\$[A-Z_][A-Z\d_]*\b|\{\{|\{%|<%|^<.*>$|^[|>][+-]?$|^ENC\[|^encrypted:")
_COMMAND = re.compile(r"\$\(|`.*`|(?:^|\s)--?[a-z]|[;|&] ?(?:\.{0,2}/|\w+ )|\s\.{0,2}/")
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|null|none|[\d.]{1,5} ?[a-z%]{0,3}")
_ORDINARY = re.compile(
    r"""(?x) (?i:debug|info|warn(?:ing)?|error|dev(?:elopment)?|prod(?:uction)?|staging|test(?:ing)?|local(?:host)?)
    | [a-z][a-z\d+:]*://\S* | [~.]{0,2}/[\w./*-]* | v?\d+(?:\.\d+)+[\w:/-]* | \*
    | (?:[\w.+-]+@)? [a-z\d-]+ (?:\.[a-z\d-]+)* \.[a-z]{2,} (?::\d+)?"""
)
_ORDINARY_NAME = re.compile(
    r"\b(?:env|environment|level|mode|host|hostname|port|user|username|name|namespace|database|db|region|zone|driver"
    r"|connection|channel|locale|lang|language|tz|timezone|version|tag|image|type|kind|dir|path|file|bucket|prefix"
    r"|provider|backend|engine|model|format|size|limit|timeout|ttl|ms|seconds|bytes|title|description|origins?|hosts"
    r"|options|opts|flags|args|run|shell|command|cmd|script|registry|algorithm)$"
)
_RUN = re.compile(r"[\w+=%-]{16,}")


def needs_whole_file(text: str, path: str) -> bool:
    """Whether lines far from a value can show it to be a secret, so that a hunk or a line is not enough to go by."""
    return path.endswith(".csv") or (path.endswith((".yml", ".yaml", ".json")) and bool(_SECRET_KIND.search(text)))


def stored_values(text: str, path: str) -> Iterator[Secret]:
    if is_translation(path) or _SOURCE_CODE.search(path):
        return
    for paths, pattern in _PASSWORD_LISTS:
        for match in pattern.finditer(text) if paths.search(path) else ():
            yield from _password(text, match.span(1), PASSWORD)
    if _KEY_FILE.search(path) and not text.startswith("#!"):
        name = meaning(posixpath.basename(path))
        for match in _LONE_VALUE.finditer(text):
            yield from _password(text, match.span(1), name if name and len(match[0]) + 2 >= len(text) else UNKNOWN)
    if path.endswith(".csv"):
        yield from _columns(text)
    elif needs_whole_file(text, path):
        yield from _kubernetes_secrets(text)
    elif _SETTINGS.search(path) and ("apiVersion" not in text or path.endswith("kubeconfig")):
        yield from _settings(text)


def _settings(text: str) -> Iterator[Secret]:
    for match in _SETTING.finditer(text):
        yield from _unless_harmless(text, match.span(match.lastgroup or 0), match["name"])
    for span in (match.span(match.lastindex or 0) for match in _UNNAMED.finditer(text)):
        if looks_random(value := text[slice(*span)]) or is_typed(value):
            yield Secret("fragment", inactive_spans(text, *span))


def _password(text: str, span: TextRange, name: NameMeaning) -> Iterator[Secret]:
    if secret := judge(text, span, name, assigned=True):
        yield secret
    yield from _unless_harmless(text, span, "password")


def _kubernetes_secrets(text: str) -> Iterator[Secret]:
    documents = [document for document in _DOCUMENT.finditer(text) if _SECRET_KIND.search(document[0])]
    for data in (data for document in documents for data in _INLINE_DATA.finditer(text, *document.span())):
        for entry in _INLINE_ENTRY.finditer(text, *data.span(1)):
            yield from _unless_harmless(text, entry.span(2), entry[1])
    for data in (data for document in documents for data in _DATA.finditer(text, *document.span())):
        for entry in _ENTRY.finditer(text, *data.span(3)):
            is_encoded = data[2] == "data" and re.fullmatch(r"[\w+/]+=*", entry["value"])
            span = entry.span("value")
            yield from (
                [Secret("fragment", (span,))] if is_encoded else _unless_harmless(text, span, entry["name"] or "")
            )


def _columns(text: str) -> Iterator[Secret]:
    """Finds the cells under a heading such as `password`."""
    heading = text.partition("\n")[0]
    columns = {n: name for n, cell in enumerate(heading[:2000].split(",")) if (name := meaning(cell))}
    for row in _ROW.finditer(text, len(heading)) if columns else ():
        for n, cell in enumerate(_CELL.finditer(text, *row.span())):
            if n in columns and (secret := judge(text, cell.span(cell.lastindex or 0), columns[n])):
                yield Secret("fragment", secret.spans)


def _unless_harmless(text: str, span: TextRange, name: str) -> Iterator[Secret]:
    """Masks a value. Of one that reviewers need to read, such as an address, it masks only the random parts."""
    value, implied = text[slice(*span)], meaning(name)
    is_pin = value.isdigit() and (implied == PASSWORD or name.lower() == "pin")
    if not value or (_SWITCH.fullmatch(value) and not is_pin):
        return
    readable = MASK in value or _REFERENCE.search(value) or _COMMAND.search(value)
    if not implied or implied == UNKNOWN:
        readable = readable or _ORDINARY.fullmatch(value[:300]) or _ORDINARY_NAME.search(words_of(name))
    if readable or is_placeholder(value):
        spans = tuple(run.span() for run in _RUN.finditer(text, *span) if looks_random(run[0]))
    else:
        spans = inactive_spans(text, *span)
    if spans:
        yield Secret("fragment", spans)
