"""Runs the dependency checks as a pipeline step."""

from agents.analyzers.types import SOURCE
from agents.dependencies.advisories import AdvisoryDatabase
from agents.dependencies.check import check_dependencies
from agents.findings.grounding import anchor
from agents.plan.plan import Plan
from agents.reviewers.reviewer import crash_report
from agents.types.finding import Finding
from agents.types.replace import replace
from agents.types.review import AgentReport
from config import RepoConfig

MAX_QUOTE_LENGTH = 2_000


def dependencies(plan: Plan, config: RepoConfig, database: AdvisoryDatabase | None) -> AgentReport:
    report = check_dependencies(plan.dependencies, database, config, plan.language)
    return replace(report, findings=tuple(_quoted(finding, plan) for finding in report.findings))


def _quoted(finding: Finding, plan: Plan) -> Finding:
    """Adds the quote. A minified lock file is one line, which is cut."""
    line = plan.locator.file_lines(finding.path, "right").lines.get(finding.line, "")
    if len(line) > MAX_QUOTE_LENGTH:
        return replace(finding, quote=line[:MAX_QUOTE_LENGTH], in_diff=False)
    return anchor(finding, plan)


def pins_dependencies(plan: Plan) -> bool:
    return bool(plan.dependencies.locks)


def dependencies_crashed(plan: Plan, error: Exception) -> AgentReport:
    return crash_report(SOURCE, (lock.file for lock in plan.dependencies.locks), error)
