"""A review as JSON. Within a version, fields may be added but never changed."""

from typing import Any

from agents.types.finding import Finding
from agents.types.review import Review
from bot.render.markdown import all_translations

VERSION = 1
_FINDING_FIELDS = (
    *("path", "line", "end_line", "severity", "category", "title", "detail", "suggestion", "source", "cwe"),
    *("id", "rule", "side", "quote", "in_diff", "same_as", "citations", "package", "behaviour"),
)


def as_json(review: Review) -> dict[str, Any]:
    coverage, phrases = review.coverage, all_translations(review.language)
    return {
        "version": VERSION,
        "verdict": review.verdict.outcome,
        "reasons": [reason.render(phrases) for reason in review.verdict.reasons],
        "score": _score(review),
        "findings": [_finding(finding) for finding in review.findings],
        "coverage": {
            "reviewed": list(coverage.reviewed),
            "skipped": [{"path": skip.path, "reason": skip.reason.render(phrases)} for skip in coverage.skipped],
            "failed": [
                {"path": path, "reason": cause.render(phrases)} for path, cause in sorted(coverage.failed.items())
            ],
        },
        "usage": review.usage.model_dump(),
        "analyzers_only": coverage.analyzers_only,
        "overview": review.overview,
        "dependencies": [package.model_dump() for package in review.packages],
        "unmet": [requirement.model_dump() for requirement in review.unmet],
        "notes": [note.render(phrases) for note in review.notes],
    }


def _score(review: Review) -> dict[str, float | None]:
    """Return the scores, or nulls if unread code would make them misleading.

    A full score for unread code would pass a script's threshold. A complete run with only the analyzers is scored.
    """
    scores, coverage = review.scores, review.coverage
    values = {"overall": scores.overall, "quality": scores.quality.value, "security": scores.security.value}
    all_read = coverage.reviewed and not coverage.unreviewed
    return {name: value if review.scored or all_read else None for name, value in values.items()}


def _finding(finding: Finding) -> dict[str, Any]:
    values = finding.model_dump(mode="json")
    return {name: values[name] for name in _FINDING_FIELDS}
