"""Findings become scores. An agent's opinion can cost a point and never earn one."""

from collections import Counter
from collections.abc import Mapping, Sequence

from agents.finding import Axis, Finding
from agents.review import Score, Scores
from config.repo import Weights
from config.severity import Severity

PENALTIES = {Severity.CRITICAL: 9, Severity.HIGH: 4, Severity.MEDIUM: 0.5, Severity.LOW: 0.1}
MOST_FOR_LOWS = 1


def scores(findings: Sequence[Finding], opinions: Mapping[Axis, float], weights: Weights) -> Scores:
    quality, security = (
        _score([finding for finding in findings if finding.axis == axis and not finding.same_as], opinions.get(axis))
        for axis in ("quality", "security")
    )
    overall = (quality.value * weights.quality + security.value * weights.security) / (
        weights.quality + weights.security
    )
    return Scores(quality=quality, security=security, overall=round(overall, 2))


def _score(findings: Sequence[Finding], opinion: float | None) -> Score:
    counts = Counter(finding.severity for finding in findings)
    penalties = {
        severity: round(cost * counts[severity], 2) for severity, cost in PENALTIES.items() if counts[severity]
    }
    if Severity.LOW in penalties:
        penalties[Severity.LOW] = min(penalties[Severity.LOW], MOST_FOR_LOWS)
    evidence = round(max(0, 10 - sum(penalties.values())), 2)
    value = evidence if opinion is None else max(0, evidence - 1, min(opinion, evidence))
    by_name = {str(severity): points for severity, points in penalties.items()}
    return Score(value=round(value, 2), evidence=evidence, penalties=by_name, opinion=opinion)
