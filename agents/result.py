"""Builds the `Review` from what the steps produced."""

from collections import defaultdict
from collections.abc import Iterator

from agents.analyzers import credentials
from agents.analyzers.catalogue import disabled
from agents.findings.duplicates import by_severity, group
from agents.findings.merge import Docket
from agents.findings.suggestions import faults
from agents.findings.tracking import path_now
from agents.llm.model import Model
from agents.plan.plan import Brief, Plan
from agents.reviewers.repair import Repairs
from agents.reviewers.reporter import Overview
from agents.reviewers.reviewer import readings_to_cache
from agents.reviewers.supervisor import Inquiry
from agents.reviewers.verifier import Rulings
from agents.types.change import Change
from agents.types.finding import Finding
from agents.types.history import History
from agents.types.review import Coverage, Evidence, Report, Review, Usage, Verdict
from agents.verdict import Tally
from config import RepoConfig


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


def write_up(
    verdict: Verdict,
    tally: Tally,
    evidence: Evidence,
    plan: Plan,
    brief: Brief,
    config: RepoConfig,
    history: History,
    reports: list[Report],
    docket: Docket,
    rulings: Rulings | None,
    overview: Overview | None,
    inquiry: Inquiry | None,
    model: Model | None,
) -> Review:
    remaining = {finding.id for finding in evidence.findings}
    settled = remaining | {dismissal.finding.id for dismissal in history.dismissals}
    gone = [finding for finding in history.findings if finding.id not in settled]
    readings = readings_to_cache(reports, [finding for finding in docket.findings if finding.id in remaining])
    return Review(
        verdict=verdict,
        scores=tally.scores,
        findings=tally.findings,
        evidence=evidence,
        fixed=_fixed(gone, plan, config),
        refuted=tuple(finding for finding in docket.findings if finding.id not in remaining),
        overview=overview.overview if overview else "",
        unmet=tuple(ask for report in reports for ask in report.unmet),
        notes=(*brief.notes, *(note for report in reports for note in report.notes)),
        account=inquiry.account if inquiry else (),
        read_deeply=bool(inquiry and inquiry.read_any),
        language=plan.language,
        usage=model.usage if model else Usage(),
        files=plan.fingerprints,
        readings=readings | (rulings.fresh if rulings else {}),
    )


def _fixed(gone: list[Finding], plan: Plan, config: RepoConfig) -> tuple[Finding, ...]:
    """Those that were looked for again and are gone. In a file that is not read, only secrets are looked for."""
    unread, off = {skip.path for skip in (*plan.skipped, *plan.waiting)}, disabled(config)
    secrets = {rule.id for rule in credentials.RULES.values()}
    looked_for = (f for f in gone if f.rule in secrets or path_now(f, plan) not in unread)
    return tuple(f for f in looked_for if not (f.rule and f.rule.lower() in off))
