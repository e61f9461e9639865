"""Running a linter on both sides of a change, and keeping what is new.

The linter sees copies under numbered names in an empty folder, so no config file of the repository is in its reach
and no file name is ever an argument.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.analyzers import parsing
from agents.analyzers.analyzed_file import Subject
from agents.analyzers.rule import Rule
from agents.files.kinds import is_sample, is_test
from agents.types.finding import Category, Finding
from agents.types.message import text
from agents.types.review import Gap
from config.fields import Severity

UNREAD = "unread"
"""The code of a file that the linter passed over."""


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int
    code: str
    message: str = ""
    columns: tuple[int, int | None] = (0, None)
    severity: Severity | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    rules: Mapping[str, Rule]
    ending: Callable[[Subject], str | None]
    """How the name of a file's copy must end, or None if the file is not for this linter."""
    lint: Callable[[str, list[str]], Iterable[Diagnostic]]
    """Takes a folder and the names of the files in it."""
    suppression: re.Pattern[str]
    """The linter's own comment for turning a rule off. Its group is the word without which it means nothing."""

    def check(self, subjects: Sequence[Subject], language: str) -> Iterator[Finding | Gap]:
        copies = {f"h{n}{self.ending(subject)}": subject for n, subject in enumerate(subjects)}
        by_file: defaultdict[str, list[Diagnostic]] = defaultdict(list)
        with TemporaryDirectory(prefix="diffjury-") as folder:
            names = [name for head, subject in copies.items() for name in self._copy(folder, head, subject)]
            for diagnostic in self.lint(folder, names):
                by_file[diagnostic.file].append(diagnostic)
        for head, subject in copies.items():
            yield from self._report(subject, by_file[head], by_file[_base_name(head)], language)

    def _copy(self, folder: str, head: str, subject: Subject) -> Iterator[str]:
        for name, source in ((head, self._without_new_suppressions(subject)), (_base_name(head), subject.base)):
            if source is not None:
                path = Path(folder, name)
                if "/" in name:
                    path.parent.mkdir()
                path.write_bytes(source.removeprefix("\ufeff").encode(errors="replace"))
                yield name

    def _without_new_suppressions(self, subject: Subject) -> str:
        """Those that the project had already stay in force, even on a line that was edited."""
        if not self.suppression.search(subject.head or ""):
            return subject.head or ""
        removed = (line.text for line in subject.file.lines() if line.sign == "-")
        inherited = Counter(match[0] for line in removed for match in self.suppression.finditer(line))

        def defuse(match: re.Match[str]) -> str:
            inherited[match[0]] -= 1
            return match[0] if inherited[match[0]] >= 0 else match[0].replace(match[1], "x" * len(match[1]))

        lines = subject.lines.items()
        return "".join(f"{self.suppression.sub(defuse, line) if n in subject.added else line}\n" for n, line in lines)

    def _report(
        self, subject: Subject, after: list[Diagnostic], before: list[Diagnostic], language: str
    ) -> Iterator[Finding | Gap]:
        if any(diagnostic.code == UNREAD for diagnostic in after):
            cause = text("{tool} could not make sense of this file. Check that it is valid.", tool=self.name)
            yield Gap(cause=cause, source=self.name, paths=(subject.path,))
            return
        after = [replace(diagnostic, line=min(diagnostic.line, len(subject.lines))) for diagnostic in after]
        for diagnostic in _introduced(subject, after, before):
            rule = self.rules[diagnostic.code]
            yield rule.finding(
                subject.path,
                diagnostic.line,
                subject.lines[diagnostic.line],
                language,
                severity=_severity(subject, rule, diagnostic),
                evidence=f"{self.name}: {diagnostic.message.rstrip('.')}.",
            )


def family(
    codes: str, severity: Severity, title: str, advice: str, cwe: int | None = None, category: Category = "correctness"
) -> dict[str, Rule]:
    """Rules that share their wording. Each keeps the linter's id, and the linter's message says the rest."""
    return {code: Rule(code, cwe, title, advice, severity, category) for code in codes.split()}


def _base_name(head: str) -> str:
    return "b" + head[1:]


def _introduced(subject: Subject, after: list[Diagnostic], before: list[Diagnostic]) -> list[Diagnostic]:
    """What the new file has more of than the old, on any line: deleting an import breaks a line that is unchanged."""
    broken = [diagnostic for diagnostic in after if diagnostic.code == parsing.SYNTAX.id]
    unknown = subject.base is None and subject.file.status != "added"
    if unknown or any(diagnostic.code in (parsing.SYNTAX.id, UNREAD) for diagnostic in before):
        return [diagnostic for diagnostic in after if diagnostic.line in subject.added and not broken]
    if broken or not after:
        return broken[:1]
    old_lines = dict(enumerate(subject.before.split("\n"), 1))
    old = Counter(_identity(diagnostic, old_lines) for diagnostic in before)
    new = []
    for diagnostic in sorted(after, key=lambda diagnostic: (diagnostic.line in subject.added, diagnostic.line)):
        identity = _identity(diagnostic, subject.lines)
        old[identity] -= 1
        if old[identity] < 0:
            new.append(diagnostic)
    return new


def _identity(diagnostic: Diagnostic, lines: Mapping[int, str]) -> tuple[str, str, str]:
    """What survives moving the code, and editing the rest of its line."""
    flagged = lines.get(diagnostic.line, "")[slice(*diagnostic.columns)]
    return diagnostic.code, re.sub(r"line \d+", "", diagnostic.message), "".join(flagged.replace("'", '"').split())


def _severity(subject: Subject, rule: Rule, diagnostic: Diagnostic) -> Severity:
    if rule is parsing.SYNTAX:
        return parsing.severity(subject, certain=diagnostic.severity is None)
    severity = diagnostic.severity or rule.severity
    gentle = not subject.path.startswith(".github/") and (is_test(subject.path) or is_sample(subject.path))
    return list(Severity)[max(0, severity.rank - 1)] if gentle else severity
