"""Scores a change from its findings and the agents' opinions."""

from collections import Counter
from collections.abc import Mapping, Sequence

from agents.types.finding import Axis, Finding
from agents.types.review import Score, Scores
from config.fields import Severity
from config.repo import Weights

PENALTIES = {Severity.CRITICAL: 9, Severity.HIGH: 4, Severity.MEDIUM: 0.5, Severity.LOW: 0.1}
MAX_LOW_PENALTY = 1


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
    """Scores one axis. The agent's own score can lower the result by at most one point, and never raises it."""
    counts = Counter(finding.severity for finding in findings)
    penalties = {
        severity: round(cost * counts[severity], 2) for severity, cost in PENALTIES.items() if counts[severity]
    }
    if Severity.LOW in penalties:
        penalties[Severity.LOW] = min(penalties[Severity.LOW], MAX_LOW_PENALTY)
    from_findings = round(max(0, 10 - sum(penalties.values())), 2)
    value = from_findings if opinion is None else max(0, from_findings - 1, min(opinion, from_findings))
    by_name = {str(severity): points for severity, points in penalties.items()}
    return Score(value=round(value, 2), from_findings=from_findings, penalties=by_name, opinion=opinion)
