"""Private keys in PEM's armour: in a file of their own, indented in YAML, escaped in JSON or spread over strings.

Only runs of base64 are masked, never whatever lies between a BEGIN and an END line.
"""

import base64
import re
from collections.abc import Iterator

from agents.secrets.secret import Secret, Span, encodes_code, is_filler, looks_random
from config.fields import Severity

# What stands between two lines of a key: line ends, real or escaped, quotes, joining signs, and armour headers.
_GAP = (
    r"""(?:\\[nr]|[bru]?["']|[\s`,;.#*>\\()-]|(?:\+=?|//)(?=[\s"'])|\w{0,30}\.?[aA]ppend\(|&\#(?:10|13|x[AD]);"""
    r"""|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\"]{0,100}){0,400}+"""
)
_BASE64 = r"[A-Za-z0-9+/]"
_BEGIN = re.compile(r"-----BEGIN ([A-Z0-9 ]{1,40})-----")
_NEXT = re.compile(rf"{_GAP}({_BASE64}++={{0,2}}|={_BASE64}{{4}})")
_LAST = re.compile(rf"{_GAP}(?:={_BASE64}{{4}}{_GAP})?(?:END [A-Z]|\Z)")
# A line that holds nothing but a full row: of 64 characters in PEM, 70 in OpenSSH's form and 76 in MIME's.
_ROW = re.compile(
    rf"""\n(?:[ \t"'`#*>-]|(?:\+|//)(?=[ "']))*+({_BASE64}{{64}}(?:{_BASE64}{{6}}){{0,2}}+)"""
    r"""(?=(?:\\[nr]|[ \t\r"'`+,;.\\])*+(?:\n|\Z))"""
)
_TAIL = re.compile(rf"""(?<![A-Za-z0-9+/\\\]])({_BASE64}{{2,76}}+={{0,2}}){_GAP}\Z""")
_END = re.compile(r"-----END [A-Z0-9 ]{0,30}PRIVATE KEY")
_ENCODED = re.compile(rf"LS0tLS1CRUdJTi{_BASE64}{{100,}}+={{0,2}}")  # "-----BEGIN", as Kubernetes stores it.


def private_keys(text: str) -> Iterator[Secret]:
    seen: set[int] = set()
    for begin in _BEGIN.finditer(text):
        rows = _rows(text, begin.end())
        seen.update(start for start, _ in rows)
        if rows and "PRIVATE KEY" in begin[1] and not is_filler(text[slice(*rows[0])].replace("A", "")):
            yield Secret("private-key", rows, Severity.CRITICAL)
    yield from _fragments(text, seen)
    for encoded in _ENCODED.finditer(text):
        if _encodes_only_a_key(encoded[0]):
            yield Secret("private-key", (encoded.span(),), Severity.CRITICAL)


def _encodes_only_a_key(encoded: str) -> bool:
    decoded = base64.b64decode(encoded[: len(encoded) // 4 * 4]).decode("latin-1")
    begin = _BEGIN.match(decoded)
    rows = _rows(decoded, begin.end()) if begin and "PRIVATE KEY" in begin[1] else ()
    return bool(rows and re.fullmatch(r"\s*-----END [A-Z0-9 ]+-*\s*", decoded[rows[-1][1] :]))


def _fragments(text: str, seen: set[int]) -> Iterator[Secret]:
    """Rows whose BEGIN line is out of view, as in a hunk or a search hit."""
    for row in _ROW.finditer("\n" + text):
        start = row.start(1) - 1
        if start not in seen and (rows := _rows(text, start)):
            seen.update(start for start, _ in rows)
            yield Secret("fragment", rows)
    for end in _END.finditer(text):
        tail = _TAIL.search(text, max(0, end.start() - 200), end.start())
        if tail and tail.start() not in seen and _could_end_key(tail[1]):
            yield Secret("fragment", (tail.span(1),))


def _rows(text: str, position: int) -> tuple[Span, ...]:
    rows: list[Span] = []
    while run := _NEXT.match(text, position):
        if not (_is_row(run[1]) or (rows and _could_end_key(run[1]) and _LAST.match(text, run.end()))):
            break
        rows.append(run.span(1))
        position = run.end()
    return tuple(rows)


def _is_row(run: str) -> bool:
    """Two fifths of random base64 are capitals. No path or sum comes near. A run of A is a run of zeros."""
    start = run[:76]
    mixed = sum(map(str.isupper, start)) * 6 > len(start) and not start.isupper()
    return (
        len(run) >= 32
        and ((mixed and looks_random(start.replace("AA", ""))) or "AAAAAAAA" in start)
        and not encodes_code(run)
    )


def _could_end_key(run: str) -> bool:
    return (len(run) % 4 == 0 or "=" in run or len(run) > 16) and not re.fullmatch(r"[a-z/]+|END", run)
