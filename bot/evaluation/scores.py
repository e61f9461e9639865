"""From matches to figures. Counts are pooled over cases, and a failed case's labels count as missed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from bot.evaluation.cases import Label
from bot.evaluation.matching import one_to_one
from bot.evaluation.runs import CaseResult, SavedFinding


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class Counts:
    findings: int
    right: int
    labels: int
    found: int
    """The same as `right`, except within a category: a finding and its label may be in different ones."""

    @property
    def precision(self) -> float | None:
        return share(self.right, self.findings)

    @property
    def recall(self) -> float | None:
        return share(self.found, self.labels)

    @property
    def f1(self) -> float | None:
        precision, recall = self.precision, self.recall
        if 0 in (precision, recall):
            return 0
        return 2 * precision * recall / (precision + recall) if precision and recall else None


def inputs(results: Iterable[CaseResult], counts: Callable[[SavedFinding], bool] = lambda finding: True) -> Counts:
    """As if only the findings that count had been made."""
    findings = matches = labels = 0
    for result in results:
        findings += sum(map(counts, result.findings))
        matches += len(one_to_one(pair for pair in result.pairs if counts(result.findings[pair[0]])))
        labels += len(result.case.expected)
    return Counts(findings, matches, labels, matches)


def by_category(results: Sequence[CaseResult]) -> dict[str, Counts]:
    findings = [finding.category for result in results for finding in result.findings]
    labels = [label.category for result in results for label in result.case.expected]
    matches = _matches(results)
    right, found = [finding.category for finding, _ in matches], [label.category for _, label in matches]
    return {
        name: Counts(findings.count(name), right.count(name), labels.count(name), found.count(name))
        for name in sorted({*findings, *labels})
    }


def recall_by_context(results: Sequence[CaseResult]) -> dict[str, tuple[int, int]]:
    """Labels found and labels in all, by how much must be read to see them."""
    labels = [label.context for result in results for label in result.case.expected]
    found = [label.context for _, label in _matches(results)]
    return {name: (found.count(name), labels.count(name)) for name in sorted(set(filter(None, labels)))}


def by_tag(results: Sequence[CaseResult]) -> dict[str, Counts]:
    tags = sorted({tag for result in results for tag in result.case.tags})
    return {tag: inputs(result for result in results if tag in result.case.tags) for tag in tags}


def right_verdicts(results: Sequence[CaseResult]) -> tuple[int, int]:
    """Out of the cases that state a verdict."""
    stated = [result for result in results if result.case.verdict]
    return sum(not result.failure and result.verdict == result.case.verdict for result in stated), len(stated)


def clean_blocked(results: Sequence[CaseResult]) -> tuple[int, int]:
    """Out of the cases without labels whose review was completed."""
    clean = [result for result in results if not result.case.expected and not result.failure]
    return sum(result.verdict == "request_changes" for result in clean), len(clean)


def tokens(result: CaseResult) -> int:
    return result.usage.input_tokens + result.usage.output_tokens


def _matches(results: Iterable[CaseResult]) -> list[tuple[SavedFinding, Label]]:
    return [(each.findings[f], each.case.expected[n]) for each in results for f, n in one_to_one(each.pairs)]
