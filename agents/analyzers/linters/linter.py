"""Runs a linter on both versions of the changed files, and keeps the diagnostics that are new.

The linter gets numbered copies in an empty folder. So it cannot read the repository's config files, and no file name
from the change becomes an argument.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.analyzers.malformed import SYNTAX, syntax_severity
from agents.analyzers.types import AnalyzedFile, Rule
from agents.files.kinds import is_sample, is_test
from agents.files.linter_process import NotStarted, ProgramFailed
from agents.types.finding import Category, Finding
from agents.types.message import Message, text
from agents.types.review import UnreviewedPart
from agents.types.workspace import Workspace
from agents.workflow.stopping import stop_if_unwanted
from config.fields import Severity

UNREAD = "unread"
"""The diagnostic code for a file that the linter skipped."""
MAX_SPLITTING_SECONDS = 300


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    code: str
    message: str = ""
    columns: tuple[int, int | None] = (0, None)
    severity: Severity | None = None


@dataclass(frozen=True)
class Linter:
    name: str
    rules: Mapping[str, Rule]
    suffix: Callable[[AnalyzedFile], str | None]
    """How the name of a file's copy must end, or None if the file is not for this linter."""
    lint: Callable[[str, list[str]], Iterable[Diagnostic]]
    """Takes a folder and the names of the files in it."""
    suppression: re.Pattern[str]
    """Matches the linter's comment for disabling a rule. Overwriting its first group makes the comment ineffective."""
    weigh: Callable[[AnalyzedFile, list[Diagnostic], Workspace], Iterable[Diagnostic]] = lambda _, found, __: found
    """Takes a file's new diagnostics, and drops or lowers those that may be harmless."""

    def check(
        self, analyzed_files: Sequence[AnalyzedFile], workspace: Workspace, language: str
    ) -> Iterator[Finding | UnreviewedPart]:
        copies = {f"h{n}{self.suffix(analyzed)}": analyzed for n, analyzed in enumerate(analyzed_files)}
        with TemporaryDirectory(prefix="diffjury-") as folder:
            versions = {head: list(self._copy(folder, head, analyzed)) for head, analyzed in copies.items()}
            by_file, failures = self._lint_all(folder, versions)
        for head, analyzed in copies.items():
            if head not in failures:
                try:
                    yield from self._report(analyzed, by_file[head], by_file[_base_name(head)], workspace, language)
                except ProgramFailed as failure:
                    failures[head] = failure.cause
        for head, cause in failures.items():
            yield UnreviewedPart(cause=cause, source=self.name, paths=(copies[head].path,))

    def _lint_all(
        self, folder: str, versions: Mapping[str, list[str]]
    ) -> tuple[Mapping[str, list[Diagnostic]], dict[str, Message]]:
        """Returns each copy's diagnostics, and why the linter failed on any file.

        All files go into one run. A run that fails is split in two, until the files that cause it are alone.
        """
        by_file: defaultdict[str, list[Diagnostic]] = defaultdict(list)
        failures: dict[str, Message] = {}
        pending, deadline = [list(versions)], time.monotonic() + MAX_SPLITTING_SECONDS
        while pending:
            stop_if_unwanted()
            heads = pending.pop()
            try:
                for diagnostic in list(self.lint(folder, [name for head in heads for name in versions[head]])):
                    by_file[diagnostic.file].append(diagnostic)
            except ProgramFailed as failure:
                if len(heads) == 1 or isinstance(failure, NotStarted) or time.monotonic() > deadline:
                    failures |= dict.fromkeys(heads, failure.cause)
                else:
                    pending += [heads[len(heads) // 2 :], heads[: len(heads) // 2]]
        return by_file, failures

    def _copy(self, folder: str, head: str, analyzed: AnalyzedFile) -> Iterator[str]:
        for name, source in ((head, self._without_new_suppressions(analyzed)), (_base_name(head), analyzed.base)):
            if source is not None:
                path = Path(folder, name)
                if "/" in name:
                    path.parent.mkdir()
                path.write_bytes(source.removeprefix("\ufeff").encode(errors="replace"))
                yield name

    def _without_new_suppressions(self, analyzed: AnalyzedFile) -> str:
        """Returns the new file with its added suppression comments disabled. Old ones stay, even on an edited line."""
        if not self.suppression.search(analyzed.head or ""):
            return analyzed.head or ""
        removed = (line.text for line in analyzed.file.lines() if line.sign == "-")
        inherited = Counter(match[0] for line in removed for match in self.suppression.finditer(line))

        def disable(match: re.Match[str]) -> str:
            inherited[match[0]] -= 1
            return match[0] if inherited[match[0]] >= 0 else match[0].replace(match[1], "x" * len(match[1]))

        lines = analyzed.lines.items()
        return "".join(f"{self.suppression.sub(disable, line) if n in analyzed.added else line}\n" for n, line in lines)

    def _report(
        self,
        analyzed: AnalyzedFile,
        after: list[Diagnostic],
        before: list[Diagnostic],
        workspace: Workspace,
        language: str,
    ) -> Iterator[Finding | UnreviewedPart]:
        if any(diagnostic.code == UNREAD for diagnostic in after):
            cause = text(
                "{tool} could not read this file, so it was not audited. It may be invalid, or use newer syntax.",
                tool=self.name,
            )
            yield UnreviewedPart(cause=cause, source=self.name, paths=(analyzed.path,))
            return
        after = [replace(diagnostic, line=min(diagnostic.line, len(analyzed.lines))) for diagnostic in after]
        new = _introduced(analyzed, after, before)
        for diagnostic in self.weigh(analyzed, new, workspace) if new else ():
            rule = self.rules[diagnostic.code]
            yield rule.finding(
                analyzed.path,
                diagnostic.line,
                analyzed.lines[diagnostic.line],
                language,
                severity=_severity(analyzed, rule, diagnostic),
                evidence=f"{self.name}: {diagnostic.message.rstrip('.')}.",
            )


def family(
    codes: str, severity: Severity, title: str, advice: str, cwe: int | None = None, category: Category = "correctness"
) -> dict[str, Rule]:
    """Builds rules that share their wording. Each keeps the linter's id, and the linter's message gives the details."""
    return {code: Rule(code, cwe, title, advice, severity, category) for code in codes.split()}


def _base_name(head: str) -> str:
    return "b" + head[1:]


def _introduced(analyzed: AnalyzedFile, after: list[Diagnostic], before: list[Diagnostic]) -> list[Diagnostic]:
    """Returns the diagnostics that are new, on any line: deleting an import breaks lines that did not change."""
    broken = [diagnostic for diagnostic in after if diagnostic.code == SYNTAX.id]
    unknown = analyzed.base is None and analyzed.file.status != "added"
    if unknown or any(diagnostic.code in (SYNTAX.id, UNREAD) for diagnostic in before):
        return [diagnostic for diagnostic in after if diagnostic.line in analyzed.added and not broken]
    if broken or not after:
        return broken[:1]
    old_lines = dict(enumerate(analyzed.before.split("\n"), 1))
    old = Counter(_identity(diagnostic, old_lines) for diagnostic in before)
    new = []
    for diagnostic in sorted(after, key=lambda diagnostic: (diagnostic.line in analyzed.added, diagnostic.line)):
        identity = _identity(diagnostic, analyzed.lines)
        old[identity] -= 1
        if old[identity] < 0:
            new.append(diagnostic)
    return new


def _identity(diagnostic: Diagnostic, lines: Mapping[int, str]) -> tuple[str, str, str]:
    """Returns a key for the diagnostic that stays the same if the code moves or the rest of its line is edited."""
    flagged = lines.get(diagnostic.line, "")[slice(*diagnostic.columns)]
    return diagnostic.code, re.sub(r"line \d+", "", diagnostic.message), "".join(flagged.replace("'", '"').split())


def _severity(analyzed: AnalyzedFile, rule: Rule, diagnostic: Diagnostic) -> Severity:
    if rule is SYNTAX:
        return syntax_severity(analyzed, certain=diagnostic.severity is None)
    severity = diagnostic.severity or rule.severity
    is_lowered = not analyzed.path.startswith(".github/") and (is_test(analyzed.path) or is_sample(analyzed.path))
    return list(Severity)[max(0, severity.rank - 1)] if is_lowered else severity
