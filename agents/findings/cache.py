"""Decides what is cached of a review, so that a cached answer never hides an open finding."""

from collections.abc import Sequence

from agents.findings.duplicates import covers, restates
from agents.types.finding import Finding
from agents.types.history import CachedFileReview, CachedReview
from agents.types.replace import replace
from agents.types.review import AgentReport


def readings_to_cache(reports: Sequence[AgentReport], standing: Sequence[Finding]) -> dict[str, CachedFileReview]:
    """By key: the new readings, and the open findings that they missed or softened.

    Without those, a second pull request with the same change would get a clean reading from the cache.
    """
    readings = {r.keys[path]: read for r in reports for path, read in r.read.items() if path not in r.remembered}
    reported = {_identity(finding) for report in reports if report.read for finding in report.findings}
    still_open = {_identity(finding) for finding in standing}
    for missed in (finding for finding in standing if not finding.rule and _identity(finding) not in reported):
        # It goes with its own file and agent where they have a reading, and otherwise with any.
        homes = ((report, path) for report in reports for path in report.read)
        if home := max(homes, key=lambda h: (h[1] == missed.path, h[0].source == missed.base_agent), default=None):
            report, path = home
            reading = readings.get(report.keys[path], report.read[path])
            others = [f for f in reading.findings if _identity(f) in still_open or not restates(f, missed)]
            readings[report.keys[path]] = replace(reading, findings=(*others, missed))
    return readings


def _identity(finding: Finding) -> tuple[object, ...]:
    return finding.path, finding.quote, finding.occurrence, finding.title, finding.severity


def merge_cache_entries(new: CachedReview, earlier: CachedReview) -> CachedReview:
    """Returns what to store when a key is written again: a file's review keeps the findings it missed this time."""
    if not (isinstance(new, CachedFileReview) and isinstance(earlier, CachedFileReview)):
        return new
    missed = (old for old in earlier.findings if not any(covers(finding, old) for finding in new.findings))
    return replace(new, findings=(*new.findings, *missed))
