"""The analyzers' seat among the reviewers. They alone see the change with its secrets."""

from agents.analyzers import analyze
from agents.analyzers.rule import SOURCE
from agents.change import Change
from agents.grounding import anchor
from agents.plan import Plan
from agents.reviewers.reading import crash_report
from agents.reviewers.reviewer import Report
from agents.skips import excluded, is_lock_file, surfaced
from agents.workspace import Workspace
from config import RepoConfig


def analyzers(change: Change, workspace: Workspace, config: RepoConfig, plan: Plan) -> Report:
    paths = {file.path for file in plan.files}
    paths |= {skip.path for skip in plan.skipped if is_lock_file(skip.path) and not excluded(skip.path, config)}
    files = [surfaced(file, workspace, config) for file in change.files if file.path in paths]
    analysis = analyze(files, workspace, config, plan.language)
    return Report(
        source=SOURCE,
        findings=tuple(anchor(finding, plan) for finding in analysis.findings),
        gaps=tuple(analysis.gaps),
        cautions=tuple(analysis.cautions),
        notes=tuple(analysis.notes),
    )


def analyzers_crashed(plan: Plan, error: Exception) -> Report:
    return crash_report(SOURCE, plan.files, error)
