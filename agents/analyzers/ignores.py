"""Applies `diffjury: ignore[rule]` comments, and asks for a person's review when a change relies on a new one."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from agents.analyzers.types import AnalyzedFile
from agents.types.finding import Finding
from agents.types.message import Message, text
from agents.types.review import FileHold

_DIRECTIVE = re.compile(r"diffjury: ?ignore ?\[([\w, /-]{1,200})\]", re.IGNORECASE)
_COMMENT_START = re.compile(r"\s*(?:#|//|/\*|--|;|<!--|\{/\*)+\s*")


@dataclass(frozen=True)
class Ignore:
    line: int
    target: int
    """The line that it applies to: its own or, if the comment is alone on its line, the next."""
    rules: frozenset[str]

    def covers(self, finding: Finding) -> bool:
        return finding.line <= self.target <= finding.end_line and (finding.rule or "").lower() in self.rules


def apply(
    analyzed: AnalyzedFile, findings: list[Finding], rules: Collection[str]
) -> tuple[list[Finding], list[Message]]:
    """Returns the findings that are not ignored, and a hold reason if the change suppresses rules for its own code."""
    if not findings and not _DIRECTIVE.search("\n".join(analyzed.added.values())):
        return [], []
    ignores = _ignores(analyzed, rules)
    used: set[Ignore] = set()
    kept = []
    for finding in findings:
        near = (ignores[line] for line in range(finding.line - 1, finding.end_line + 1) if line in ignores)
        if covering := {ignore for ignore in near if ignore.covers(finding)}:
            used |= covering
        else:
            kept.append(finding)
    # Putting new code under an old comment counts as adding the comment.
    new = [
        ignore
        for ignore in ignores.values()
        if ignore.line in analyzed.added or (ignore in used and ignore.target in analyzed.added)
    ]
    return kept, [FileHold.of([analyzed.path], _hold_reason(analyzed.path, new))] if new else []


def _ignores(analyzed: AnalyzedFile, rules: Collection[str]) -> dict[int, Ignore]:
    ignores = {}
    for number, line in analyzed.lines.items():
        directives = list(_DIRECTIVE.finditer(line))
        named = {name.lower() for directive in directives for name in re.findall(r"[\w/-]+", directive[1])}
        if known := frozenset(name for name in named if name in rules):
            alone = _COMMENT_START.fullmatch(line, 0, directives[0].start())
            ignores[number] = Ignore(number, number + bool(alone), known)
    return ignores


def _hold_reason(path: str, ignores: list[Ignore]) -> Message:
    return text(
        "It turns off {rules} with a comment in {path}, at line {lines}.",
        rules=", ".join(sorted({rule for ignore in ignores for rule in ignore.rules})),
        path=path,
        lines=", ".join(str(ignore.line) for ignore in ignores),
    )
