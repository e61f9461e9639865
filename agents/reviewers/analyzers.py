"""Runs the analyzers as a pipeline step. Unlike the agents, they see the change with its secrets unmasked."""

from dataclasses import replace

from agents.analyzers import analyze, earlier_commits, scan_for_secrets
from agents.analyzers.types import SOURCE
from agents.files.skips import as_new_if_unskipped, is_lock_file
from agents.findings.grounding import anchor
from agents.plan.plan import Plan
from agents.reviewers.reviewer import crash_report
from agents.types.change import Change
from agents.types.review import AgentReport
from agents.types.workspace import Workspace
from config import RepoConfig


def analyzers(change: Change, workspace: Workspace, config: RepoConfig, plan: Plan) -> AgentReport:
    """Runs every analyzer on the files that are read, and scans other changed text and earlier commits for secrets."""
    paths = {file.path for file in plan.files}
    unread_locks = (skip.path for skip in (*plan.skipped, *plan.waiting) if is_lock_file(skip.path))
    paths |= {path for path in unread_locks if not config.ignore.matches(path)} | plan.dependencies.treatments.keys()
    files = [as_new_if_unskipped(file, workspace, config) for file in change.files if file.path in paths]
    unread = [file for file in change.files if file.path not in paths]
    outputs = [replace(file, hunks=file.outputs) for file in change.files if file.outputs]
    analysis = analyze(files, workspace, config, plan.language, plan.dependencies.held_hosts)
    scan = scan_for_secrets([*unread, *outputs], workspace, config, plan.language)
    earlier = earlier_commits.check(change, workspace, config, plan.language)
    findings = [anchor(finding, plan) for finding in (*analysis.findings, *scan.findings)]
    return AgentReport(
        source=SOURCE,
        findings=(*findings, *earlier.findings),
        unreviewed=(*analysis.unreviewed, *scan.unreviewed, *earlier.unreviewed),
        hold_reasons=(*analysis.hold_reasons, *scan.hold_reasons),
        notes=analysis.notes,
    )


def analyzers_crashed(plan: Plan, error: Exception) -> AgentReport:
    return crash_report(SOURCE, plan.files, error)
