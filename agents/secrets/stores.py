"""Finds the values in a file that exists to hold credentials. All but the plainly harmless ones are masked."""

import csv
import posixpath
import re
from collections.abc import Iterator

from agents.secrets.named import is_translation
from agents.secrets.names import PASSWORD, UNKNOWN, meaning, words_of
from agents.secrets.secret import MASK, Secret, Span, inactive_spans, is_placeholder, looks_random
from agents.secrets.values import judge

_SETTINGS = re.compile(
    r"""(?ix) (?:^|/) (?: \.env (?:rc|[._-][\w.-]+)? | [^/]*\.(?:env|tfvars) | \.dev\.vars | \.(?:npmrc|pypirc|s3cfg|boto)
    | \.my\.cnf | kubeconfig | rclone\.conf | (?:key|keystore|signing)\.properties | \.?(?:secrets|credentials)
    | (?:[^/]*[._-])? (?:secrets?|credentials?|passwords) (?:\.[\w-]+)? \. (?:ya?ml|json|toml|ini|properties|cfg|conf) ) $"""
)
_SOURCE_CODE = re.compile(r"^\.github/|\.(?:[cm]?[jt]s|py|rb|php|go)$")
_SETTING = re.compile(
    r"""(?m) [^\W\d][\w.-]{0,100}+ (?P<name_end>) ["']? [ \t]* (?:=|:(?!//)) [ \t]*
    (?: "(?P<double>(?:\\.|[^"\n])*+)" | '(?P<single>[^'\n]*+)' | (?P<bare>[^\s"'\[{][^\r\n]*?) (?=[ \t]+\#|[ \t\r]*$) )""",
    re.VERBOSE,
)
# Files in which a password is known by its place on the line.
_PASSWORD_LISTS = [
    (re.compile(paths), re.compile(value, re.MULTILINE))
    for paths, value in (
        (r"(?:^|/)(?:[._]netrc|\.authinfo)$", r"(?<!\S)(?:password|account)\s+(\S+)"),
        (r"(?:^|/)\.?pgpass(?:\.conf)?$", r"^(?!#)(?:[^:\n]*:){4}([^\r\n]+)"),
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
_ENTRY = re.compile(
    r"""(?m)^[ ]*(?:["']?(?P<name>[\w.-]+)["']?[ ]?[:=][ ]*)?["']?(?P<value>[^\s"'#][^\r\n]*?)["']?,?(?:[ ]+#.*)?[ \r]*$"""
)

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
            yield from filter(None, [judge(text, match.span(1), PASSWORD, assigned=True)])
            yield from _unless_harmless(text, match.span(1), "password")
    if _KEY_FILE.search(path) and not text.startswith("#!"):
        for match in _LONE_VALUE.finditer(text):
            if match[0].strip() == text.strip():
                yield from filter(None, [judge(text, match.span(1), meaning(posixpath.basename(path)) or UNKNOWN)])
            yield from _unless_harmless(text, match.span(1), "password")
    if path.endswith(".csv"):
        yield from _columns(text)
    elif needs_whole_file(text, path):
        yield from _kubernetes_secrets(text)
    elif _SETTINGS.search(path) and ("apiVersion" not in text or path.endswith("kubeconfig")):
        for match in _SETTING.finditer(text):
            yield from _unless_harmless(text, match.span(match.lastgroup or 0), text[match.start() : match.end(1)])


def _kubernetes_secrets(text: str) -> Iterator[Secret]:
    documents = (document for document in _DOCUMENT.finditer(text) if _SECRET_KIND.search(document[0]))
    for data in (data for document in documents for data in _DATA.finditer(text, *document.span())):
        for entry in _ENTRY.finditer(text, *data.span(3)):
            is_encoded = data[2] == "data" and re.fullmatch(r"[\w+/]+=*", entry["value"])
            span = entry.span("value")
            yield from (
                [Secret("fragment", (span,))] if is_encoded else _unless_harmless(text, span, entry["name"] or "")
            )


def _columns(text: str) -> Iterator[Secret]:
    """Finds the cells under a heading such as `password`."""
    heading, *rows = text.split("\n")
    columns = {n: name for n, cell in enumerate(heading[:2000].split(",")) if (name := meaning(cell))}
    position = len(heading) + 1
    for row in rows if columns else ():
        cells = next(csv.reader([row[:4000].replace("\r", "")]), [])
        for column, name in columns.items():
            if column < len(cells) and (at := row.rfind(cells[column])) >= 0:
                if secret := judge(text, (position + at, position + at + len(cells[column])), name):
                    yield Secret("fragment", secret.spans)
        position += len(row) + 1


def _unless_harmless(text: str, span: Span, name: str) -> Iterator[Secret]:
    """Masks a value. Of one that reviewers need to read, such as an address, it masks only the random parts."""
    value, telling = text[slice(*span)], meaning(name)
    if not value or (_SWITCH.fullmatch(value) and not (telling == PASSWORD and value.isdigit())):
        return
    readable = MASK in value or _REFERENCE.search(value) or _COMMAND.search(value)
    if not telling or telling == UNKNOWN:
        readable = readable or _ORDINARY.fullmatch(value[:300]) or _ORDINARY_NAME.search(words_of(name))
    if readable or is_placeholder(value):
        spans = tuple(run.span() for run in _RUN.finditer(text, *span) if looks_random(run[0]))
    else:
        spans = inactive_spans(text, *span)
    if spans:
        yield Secret("fragment", spans)
