"""One file's findings, made fit to show: each cause once, no secret, and no comment where none can be put."""

from collections import defaultdict
from collections.abc import Iterator

from agents.analyzers.analyzed_file import AnalyzedFile
from agents.analyzers.characters import CONFLICT
from agents.analyzers.linters import LINTERS
from agents.analyzers.parsing import SYNTAX
from agents.secrets import Masker
from agents.types.finding import Finding, Place

_LINTERS_RULES = {rule for tool in LINTERS for rule in tool.rules}


def tidy(analyzed: AnalyzedFile, findings: list[Finding], masker: Masker) -> list[Finding]:
    if not findings:
        return []
    if any(finding.rule == CONFLICT.id for finding in findings):
        findings = [finding for finding in findings if finding.rule != SYNTAX.id]
    # A line is masked in its place, because it may be the lines above that make it a secret.
    masked = dict(zip(analyzed.lines, masker.mask(analyzed.after, analyzed.path).split("\n"), strict=False))
    hunk_of = {line.new: n for n, hunk in enumerate(analyzed.file.hunks) for line in hunk.lines}

    def shown(finding: Finding) -> Finding:
        update: dict[str, object] = {"detail": masker.mask(finding.detail)}
        numbers = range(finding.line, finding.end_line + 1)
        if all(number in masked for number in numbers):
            hunks = {hunk_of.get(number) for number in numbers}
            update["quote"] = "\n".join(masked[number] for number in numbers)
            update["in_diff"] = len(hunks) == 1 and None not in hunks and not analyzed.file.converted_for_display
        else:
            update["quote"] = masker.mask(finding.quote, analyzed.path)
        return finding.model_copy(update=update)

    return list(_folded(sorted(map(shown, findings), key=lambda finding: finding.line)))


def _folded(findings: list[Finding]) -> Iterator[Finding]:
    """A linter says the same of every use of a missing name. That is one comment, at best on a line of the diff."""
    same: defaultdict[object, list[Finding]] = defaultdict(list)
    for n, finding in enumerate(findings):
        same[(finding.rule, finding.detail, finding.severity) if finding.rule in _LINTERS_RULES else n].append(finding)
    for group in same.values():
        first = next((finding for finding in group if finding.in_diff), group[0])
        lines = sorted({finding.line for finding in group} - {first.line})
        yield first.model_copy(update={"also": (*first.also, *(Place(path=first.path, line=line) for line in lines))})
