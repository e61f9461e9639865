"""Decides what is cached of a review, so that a cached answer never hides an open finding."""

from collections.abc import Sequence

from agents.findings.duplicates import covers, restates
from agents.types.finding import Finding
from agents.types.history import CachedFileReview, CachedReview
from agents.types.replace import replace
from agents.types.review import AgentReport


def file_reviews_to_cache(
    reports: Sequence[AgentReport], open_findings: Sequence[Finding]
) -> dict[str, CachedFileReview]:
    """Returns this review's new file reviews by cache key, with any open finding that they missed or rated lower.

    Without those findings, a second pull request with the same change would get a clean review from the cache.
    """
    entries = {
        report.cache_keys[path]: file_review
        for report in reports
        for path, file_review in report.file_reviews.items()
        if path not in report.from_cache
    }
    reported = {_identity(finding) for report in reports if report.file_reviews for finding in report.findings}
    still_open = {_identity(finding) for finding in open_findings}
    for missed in (finding for finding in open_findings if not finding.rule and _identity(finding) not in reported):
        # Store it with the review of its own file by its own agent. Failing that, any review will do.
        candidates = ((report, path) for report in reports for path in report.file_reviews)
        if best := max(candidates, key=lambda c: (c[1] == missed.path, c[0].source == missed.base_agent), default=None):
            report, path = best
            file_review = entries.get(report.cache_keys[path], report.file_reviews[path])
            others = [f for f in file_review.findings if _identity(f) in still_open or not restates(f, missed)]
            entries[report.cache_keys[path]] = replace(file_review, findings=(*others, missed))
    return entries


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.path, finding.quote, finding.occurrence, finding.title, finding.weight


def merge_cache_entries(new: CachedReview, earlier: CachedReview) -> CachedReview:
    """Returns what to store when a key is written again: a file's review keeps the findings it missed this time."""
    if not (isinstance(new, CachedFileReview) and isinstance(earlier, CachedFileReview)):
        return new
    missed = (old for old in earlier.findings if not any(covers(finding, old) for finding in new.findings))
    return replace(new, findings=(*new.findings, *missed))
