"""Gathers what the steps left into the evidence for the verdict."""

from collections import defaultdict
from collections.abc import Iterator

from agents.change import Change
from agents.docket import Docket
from agents.duplicates import by_severity, group
from agents.finding import Finding
from agents.history import History
from agents.llm.model import Model
from agents.plan import Plan
from agents.review import Coverage, Evidence
from agents.reviewers.repair import Repairs
from agents.reviewers.reviewer import Report
from agents.reviewers.verifier import Rulings
from agents.suggestions import faults


def gather_evidence(
    change: Change,
    plan: Plan,
    history: History,
    reports: list[Report],
    docket: Docket,
    rulings: Rulings | None,
    repairs: Repairs | None,
    model: Model | None,
) -> Evidence:
    rulings = rulings or Rulings()
    standing = by_severity(_committable(list(_standing(docket, rulings, repairs or Repairs())), plan))
    return Evidence(
        fingerprint=change.fingerprint,
        findings=tuple(_grouped(standing, rulings, history)),
        opinions={
            report.scores: min(reading.score for reading in report.read.values())
            for report in reports
            if report.scores and report.read
        },
        coverage=_coverage(plan, reports, analyzers_only=model is None),
        cautions=(*plan.cautions, *(caution for report in reports for caution in report.cautions)),
    )


def _standing(docket: Docket, rulings: Rulings, repairs: Repairs) -> Iterator[Finding]:
    for finding in docket.findings:
        ruling = rulings.against.get(finding.id)
        severity = ruling.severity if ruling else finding.severity
        if severity:
            suggestion = repairs.mended.get(finding.id, finding.suggestion)
            yield finding.model_copy(update={"severity": severity, "suggestion": suggestion})


def _committable(findings: list[Finding], plan: Plan) -> list[Finding]:
    faulty = faults(findings, plan)
    return [each.model_copy(update={"suggestion": None}) if each.id in faulty else each for each in findings]


def _grouped(findings: list[Finding], rulings: Rulings, history: History) -> list[Finding]:
    """Whichever spoke for a cause goes on doing so, since it has the comment. A dismissed one speaks for no other."""
    leaders = {finding.id for finding in history.findings if not finding.same_as}
    dismissed = {dismissal.finding.id for dismissal in history.dismissals}
    live = sorted((f for f in findings if f.id not in dismissed), key=lambda finding: finding.id not in leaders)
    twins = [*rulings.twins, *((f.same_as, f.id) for f in history.findings if f.same_as)]
    return by_severity([*group(live, twins), *(finding for finding in findings if finding.id in dismissed)])


def _coverage(plan: Plan, reports: list[Report], analyzers_only: bool) -> Coverage:
    gaps = (*plan.gaps, *(gap for report in reports for gap in report.gaps))
    failed = {path for gap in gaps for path in gap.paths}
    reviewed = tuple(file.path for file in plan.files if file.path not in failed)
    read_by: dict[str, dict[str, None]] = defaultdict(dict)
    read_again = set()
    for report in reports:
        read_again |= report.read.keys() - report.remembered
        for path, reading in report.read.items():
            if path not in failed:
                read_by[reading.model][path] = None
    return Coverage(
        reviewed=reviewed,
        skipped=tuple(skip for skip in plan.skipped if skip.path not in failed),
        waiting=plan.waiting,
        gaps=gaps,
        read_by={name: tuple(paths) for name, paths in read_by.items()},
        reused=0 if analyzers_only else len(set(reviewed) - read_again),
        analyzers_only=analyzers_only,
    )
