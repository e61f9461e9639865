"""All the reviewers' reports become one list, in which each flaw stands once and under its lasting id."""

from dataclasses import dataclass

from agents.duplicates import by_severity, merge
from agents.finding import Finding
from agents.history import History
from agents.plan import Plan
from agents.reviewers.reviewer import Report
from agents.suggestions import tidied
from agents.tracking import follow


@dataclass(frozen=True)
class Docket:
    findings: tuple[Finding, ...]


def ground(reports: list[Report], plan: Plan, history: History) -> Docket:
    gaps = [*plan.gaps, *(gap for report in reports for gap in report.gaps)]
    failed = {path for gap in gaps for path in gap.paths}
    heard = {report.source for report in reports}

    def unread(finding: Finding) -> bool:
        out_of_sight = plan.change.incomplete is not None and finding.path not in plan.fingerprints
        has_no_reviewer = finding.keeper not in heard and finding.path in plan.fingerprints
        return out_of_sight or has_no_reviewer or finding.path in failed

    reported = merge(tidied(finding, plan) for report in reports for finding in report.findings)
    return Docket(tuple(by_severity(follow(reported, history, plan, unread))))
