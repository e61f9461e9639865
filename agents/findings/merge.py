"""All the reviewers' reports become one list, in which each flaw stands once and under its lasting id."""

from dataclasses import dataclass

from agents.analyzers.types import SOURCE
from agents.findings.duplicates import by_severity, merge_duplicates
from agents.findings.suggestions import tidied
from agents.findings.tracking import follow
from agents.plan.plan import Plan
from agents.types.finding import Finding
from agents.types.history import History
from agents.types.review import AgentReport


@dataclass(frozen=True)
class MergedFindings:
    findings: tuple[Finding, ...]


def merge_findings(reports: list[AgentReport], plan: Plan, history: History) -> MergedFindings:
    unreadable = {path for part in plan.unreviewed for path in part.paths}
    missed = {report.source: {path for part in report.unreviewed for path in part.paths} for report in reports}

    def unread(finding: Finding) -> bool:
        if finding.path in unreadable or _out_of_sight(finding, plan):
            return True
        if finding.rule:
            return finding.path in missed[SOURCE]
        no_model = missed.keys() == {SOURCE} and finding.path in plan.fingerprints
        return no_model or any(finding.path in paths for paths in missed.values())

    reported = merge_duplicates(tidied(finding, plan) for report in reports for finding in report.findings)
    return MergedFindings(tuple(by_severity(follow(reported, history, plan, unread))))


def _out_of_sight(finding: Finding, plan: Plan) -> bool:
    """With only part of the change or of the code at hand, lines that are not found may still be there."""
    if plan.change.incomplete and finding.path not in plan.fingerprints:
        return True
    shown = plan.locator.file_lines(finding.path, finding.side).lines
    return not (plan.workspace.whole or finding.in_diff or finding.line in shown)
