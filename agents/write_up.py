"""The last step: the verdict, with all that is worth telling or remembering of how it came about."""

from agents.analyzers import credentials
from agents.analyzers.catalogue import disabled
from agents.docket import Docket
from agents.finding import Finding
from agents.history import History
from agents.llm.model import Model
from agents.plan import Brief, Plan
from agents.review import Evidence, Review, Usage, Verdict
from agents.reviewers.reading import readings_to_cache
from agents.reviewers.reporter import Overview
from agents.reviewers.reviewer import Report
from agents.reviewers.supervisor import Inquiry
from agents.reviewers.verifier import Rulings
from agents.tracking import path_now
from agents.verdict import Tally
from config import RepoConfig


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
