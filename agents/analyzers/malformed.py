"""Finds malformed text: merge conflict markers, invisible bidirectional controls and new syntax errors."""

import re
import unicodedata
from collections.abc import Iterator

from agents.analyzers.types import AnalyzedFile, Rule
from agents.files.kinds import is_sample, is_test, language_of
from agents.files.syntax import is_exact, is_template, syntax_error
from agents.types.finding import Finding
from config.fields import Severity

CONFLICT = Rule(
    "conflict-marker",
    None,
    "A merge conflict marker was left in",
    "Finish the merge: keep the right lines and delete the markers.",
    category="correctness",
)
BIDI = Rule(
    "bidi-control",
    451,
    "An invisible character reorders this line",
    "A bidirectional control makes the line read differently from how it runs. Delete it, or write it as an escape.",
)

_MARKER = re.compile(r"(<{7}|>{7})(?: \S|\r?$)")
_FENCE = re.compile(r" {0,3}(?:```|~~~)")
_CONTROL = re.compile("[\u202a-\u202e\u2066-\u2069]")
_OVERRIDE = re.compile("[\u202d\u202e]")
_PROSE = (".md", ".mdx", ".rst", ".txt", ".po", ".arb", ".ftl", ".xlf", ".xliff", ".strings", ".resx", "strings.xml")


def conflict_markers(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    """Reports each conflict once. `=======` alone is not reported, because it also underlines headings."""
    if not any(_MARKER.match(line) for line in analyzed.added.values()):
        return
    in_conflict = in_example = False
    for number, line in analyzed.lines.items():
        in_example ^= analyzed.path.endswith((".md", ".mdx")) and not in_conflict and bool(_FENCE.match(line))
        if number in analyzed.added and (marker := _MARKER.match(line)):
            opens = marker[1].startswith("<")
            if opens or not in_conflict:
                on_purpose = in_example or is_test(analyzed.path)
                severity = Severity.MEDIUM if on_purpose else None
                yield CONFLICT.finding(analyzed.path, number, line, language, severity=severity)
            in_conflict = opens


def bidi_controls(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    for number, line in analyzed.added.items():
        if not line.isascii() and (controls := _CONTROL.findall(line)) and not _is_typography(analyzed.path, line):
            names = ", ".join(sorted({f"U+{ord(control):04X}" for control in controls}))
            severity = Severity.MEDIUM if analyzed.path.endswith(_PROSE) else None
            yield BIDI.finding(analyzed.path, number, line, language, severity=severity, evidence=f"{names}.")


def _is_typography(path: str, line: str) -> bool:
    """Whether the controls are normal right-to-left text: no override, each one closed, no quote or comment inside."""
    if _OVERRIDE.search(line):
        return False
    right_to_left = any(unicodedata.bidirectional(character) in ("R", "AL") for character in line)
    closed = re.sub(
        "[\u202a\u202b][^\"'*/#\u202a-\u202e]*\u202c|[\u2066-\u2068][^\"'*/#\u2066-\u2069]*\u2069", "", line
    )
    return (right_to_left or path.endswith(_PROSE)) and not _CONTROL.search(closed)


SYNTAX = Rule(
    "syntax-error",
    None,
    "The file does not parse",
    "The parser gives up at this line. Look here and just above for a missing or stray bracket, quote or separator.",
    category="correctness",
)

# Ruff and ShellCheck check Python and Bash, in one run for all files. No grammar can parse C and C++ with macros.
_SKIPPED_LANGUAGES = {"python", "bash", "c", "cpp"}


def syntax_errors(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    """Reports a syntax error that the file did not have before the change."""
    path, exact = analyzed.path, is_exact(analyzed.path)
    if analyzed.head is None or language_of(path) in _SKIPPED_LANGUAGES:
        return
    if analyzed.base is None and not (exact and analyzed.file.status == "added"):
        return
    line = syntax_error(path, analyzed.head)
    if line and not (analyzed.base and syntax_error(path, analyzed.base)):
        certain = exact and analyzed.base is not None
        yield SYNTAX.finding(path, line, analyzed.lines[line], language, severity=syntax_severity(analyzed, certain))


def syntax_severity(analyzed: AnalyzedFile, certain: bool) -> Severity:
    """Rates a syntax error. Fixtures, samples and new templates are often invalid on purpose, so they rate lower."""
    new_template = analyzed.base is None and is_template(analyzed.after)
    if is_test(analyzed.path) or is_sample(analyzed.path) or new_template:
        return Severity.LOW if analyzed.base is None else Severity.MEDIUM
    return Severity.HIGH if certain else Severity.MEDIUM
