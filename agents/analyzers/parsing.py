"""A file that parsed before the change and no longer does."""

from collections.abc import Iterator

from agents.analyzers.analyzed_file import AnalyzedFile
from agents.analyzers.rule import Rule
from agents.files.kinds import is_sample, is_test
from agents.files.syntax import language_of
from agents.files.syntax_check import is_exact, is_template, syntax_error
from agents.types.finding import Finding
from config.fields import Severity

SYNTAX = Rule(
    "syntax-error",
    None,
    "The file does not parse",
    "The parser gives up at this line. Look here and just above for a missing or stray bracket, quote or separator.",
    category="correctness",
)

# Ruff and ShellCheck report on the first two, in one run for all files. Macros defeat any grammar for the others.
_LEFT_OUT = {"python", "bash", "c", "cpp"}


def check(analyzed: AnalyzedFile, language: str) -> Iterator[Finding]:
    path, exact = analyzed.path, is_exact(analyzed.path)
    if analyzed.head is None or language_of(path) in _LEFT_OUT:
        return
    if analyzed.base is None and not (exact and analyzed.file.status == "added"):
        return
    line = syntax_error(path, analyzed.head)
    if line and not (analyzed.base and syntax_error(path, analyzed.base)):
        certain = exact and analyzed.base is not None
        yield SYNTAX.finding(path, line, analyzed.lines[line], language, severity=severity(analyzed, certain))


def severity(analyzed: AnalyzedFile, certain: bool) -> Severity:
    """Fixtures, excerpts and new templates are often broken on purpose."""
    new_template = analyzed.base is None and is_template(analyzed.after)
    if is_test(analyzed.path) or is_sample(analyzed.path) or new_template:
        return Severity.LOW if analyzed.base is None else Severity.MEDIUM
    return Severity.HIGH if certain else Severity.MEDIUM
