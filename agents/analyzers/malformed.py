"""Finds malformed text: merge conflict markers, invisible bidirectional controls and new syntax errors."""

import re
import unicodedata
from collections.abc import Iterator

from agents.analyzers.types import AnalyzedFile, Rule
from agents.files.kinds import is_code, is_sample, is_test, language_of
from agents.files.syntax import is_exact, is_lenient_json, is_template, syntax_error, unclosed_brackets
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
# Editing tools write blocks with labels such as SEARCH and REPLACE. Of git's labels, only HEAD looks like that.
_OTHER_TOOL = re.compile(r".{7} (?!HEAD\b)[A-Z]+(?![\w/-])")
_HOLDS_CONFLICTS = (".patch", ".diff", ".snap", ".golden", ".rej")
_FENCE = re.compile(r" {0,3}(?:```|~~~|----\r?$)")
_CONTROL = re.compile("[\u202a-\u202e\u2066-\u2069]")
_OVERRIDE = re.compile("[\u202d\u202e]")
_RIGHT_TO_LEFT = re.compile("[\u202b\u202e\u2067]")
_ONLY_CONTROLS = re.compile(r"""\[[^\w\]"']{1,80}\]|(["'])[\u202a-\u202e\u2066-\u2069]\1""")
_TRANSLATIONS = re.compile(r"(?i)(?:^|/)(?:locales?|i18n|l10n|lang(?:uage)?s?|translations?)/")
_PROSE = (".md", ".mdx", ".rst", ".txt", ".po", ".arb", ".ftl", ".xlf", ".xliff", ".strings", ".resx", "strings.xml")


def conflict_markers(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    """Reports each conflict once. `=======` alone is not reported, because it also underlines headings."""
    if not any(_MARKER.match(line) for line in analyzed.added.values()):
        return
    in_conflict = in_example = False
    is_fixture = is_test(analyzed.path) or analyzed.path.endswith(_HOLDS_CONFLICTS)
    for number, line in analyzed.lines.items():
        in_example ^= analyzed.path.endswith((".md", ".mdx", ".adoc")) and not in_conflict and bool(_FENCE.match(line))
        if number in analyzed.added and (marker := _MARKER.match(line)):
            opens = marker[1].startswith("<")
            if (opens or not in_conflict) and not _OTHER_TOOL.match(line):
                severity = Severity.MEDIUM if in_example or is_fixture else None
                yield CONFLICT.finding(analyzed.path, number, line, language, severity=severity)
            in_conflict = opens


def bidi_controls(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    for number, line in analyzed.added.items():
        if not line.isascii() and (controls := _CONTROL.findall(line)) and not _is_typography(analyzed.path, line):
            names = ", ".join(sorted({f"U+{ord(control):04X}" for control in controls}))
            severity = None if _can_disguise_code(analyzed.path, line) else Severity.MEDIUM
            yield BIDI.finding(analyzed.path, number, line, language, severity=severity, evidence=f"{names}.")


def _can_disguise_code(path: str, line: str) -> bool:
    """Whether a line of code is turned right to left. A control that is listed, to be stripped, hides nothing."""
    is_program = is_code(path) and not is_test(path) and not _TRANSLATIONS.search(path)
    return is_program and bool(_RIGHT_TO_LEFT.search(_ONLY_CONTROLS.sub("", line)))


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
    if not line or (analyzed.base and syntax_error(path, analyzed.base)):
        return
    # A grammar also rejects syntax that is newer than itself, so the brackets must have changed balance too.
    if not exact and unclosed_brackets(path, analyzed.head) == unclosed_brackets(path, analyzed.before):
        return
    certain = exact and bool(analyzed.before.strip()) and not is_lenient_json(path, analyzed.head)
    yield SYNTAX.finding(path, line, analyzed.lines[line], language, severity=syntax_severity(analyzed, certain))


def syntax_severity(analyzed: AnalyzedFile, certain: bool) -> Severity:
    """Rates a syntax error. Templates, fixtures and samples are often invalid on purpose, so they rate lower."""
    if is_template(analyzed.path, analyzed.after):
        return Severity.LOW
    if is_test(analyzed.path) or is_sample(analyzed.path):
        return Severity.LOW if analyzed.base is None else Severity.MEDIUM
    return Severity.HIGH if certain else Severity.MEDIUM
