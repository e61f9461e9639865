"""Builds the `Review` from what the steps produced."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from agents.analyzers import credentials
from agents.analyzers.catalog import disabled_names
from agents.findings.cache import file_reviews_to_cache
from agents.findings.duplicates import group_by_cause
from agents.findings.suggestions import Repairs, final_suggestions
from agents.findings.tracking import path_now
from agents.llm.model import Model
from agents.plan.plan import Plan, ReviewOptions
from agents.reviewers.reporter import Overview
from agents.reviewers.supervisor import DeepReviewResult
from agents.reviewers.verifier import Refutations
from agents.types.change import Change
from agents.types.finding import Finding
from agents.types.history import History
from agents.types.message import Message
from agents.types.replace import replace
from agents.types.review import AgentReport, Coverage, FileHold, MergedFindings, Review, ReviewFacts, Usage, Verdict
from agents.verdict.decision import VerdictInputs
from config import RepoConfig
from config.fields import Severity


def collect_facts(
    change: Change,
    plan: Plan,
    history: History,
    reports: list[AgentReport],
    merged: MergedFindings,
    refutations: Refutations | None,
    repairs: Repairs | None,
    model: Model | None,
) -> ReviewFacts:
    """Applies refutations and repairs, groups findings by cause, and gathers all that the verdict depends on."""
    refutations = refutations or Refutations()
    findings = final_suggestions(_not_refuted(merged, refutations), repairs or Repairs(), plan)
    coverage = _coverage(plan, reports, analyzers_only=model is None)
    hold_reasons = (*plan.hold_reasons, *(hold_reason for report in reports for hold_reason in report.hold_reasons))
    held_paths = _held_paths(hold_reasons, coverage)
    of_interest = {*(held_paths or ()), *(finding.path for finding in merged.findings)}
    known = (file.path for file in change.files if file.blob or not file.unreadable)
    return ReviewFacts(
        fingerprint=change.fingerprint,
        findings=tuple(group_by_cause(findings, refutations.duplicates, history)),
        opinions={
            report.axis: min(file_review.score for file_review in report.file_reviews.values())
            for report in reports
            if report.axis and report.file_reviews
        },
        coverage=coverage,
        hold_reasons=hold_reasons,
        held_paths=held_paths,
        file_fingerprints={path: plan.fingerprints[path] for path in known if path in of_interest},
        from_fork=change.from_fork,
        on_default=change.on_default,
    )


def _held_paths(hold_reasons: Sequence[Message], coverage: Coverage) -> tuple[str, ...] | None:
    """Returns the files that make a person look, or None if some reason is about the whole change."""
    causes = [reason.paths if isinstance(reason, FileHold) else () for reason in hold_reasons]
    causes += [part.paths for part in coverage.unreviewed] + [(file.path,) for file in coverage.waiting]
    return tuple(sorted({path for paths in causes for path in paths})) if all(causes) else None


def _not_refuted(merged: MergedFindings, refutations: Refutations) -> Iterator[Finding]:
    """Yields the findings that the verifier left, each at the severity that it left it with."""
    for finding in merged.findings:
        refutation = refutations.against.get(finding.id)
        if refutation is None:
            yield finding
        elif refutation.severity:
            yield _lowered(finding, refutation.severity)


def _lowered(finding: Finding, severity: Severity) -> Finding:
    """Lowers a finding. The verifier takes a regression below high only by showing that it is none."""
    if finding.behaviour and finding.is_regression and not severity.reaches(Severity.HIGH):
        return replace(finding, severity=severity, behaviour=replace(finding.behaviour, kind="new"))
    return replace(finding, severity=severity)


def _coverage(plan: Plan, reports: list[AgentReport], analyzers_only: bool) -> Coverage:
    unreviewed = (*plan.unreviewed, *(part for report in reports for part in report.unreviewed))
    failed = {path for part in unreviewed for path in part.paths}
    reviewed = tuple(file.path for file in plan.files if file.path not in failed)
    read_by: dict[str, dict[str, None]] = defaultdict(dict)
    read_again = set()
    for report in reports:
        read_again |= report.file_reviews.keys() - report.from_cache
        for path, file_review in report.file_reviews.items():
            if path not in failed:
                read_by[file_review.model][path] = None
    return Coverage(
        reviewed=reviewed,
        skipped=tuple(skip for skip in plan.skipped if skip.path not in failed),
        waiting=plan.waiting,
        unreviewed=unreviewed,
        read_by={name: tuple(paths) for name, paths in read_by.items()},
        reused=0 if analyzers_only else len(set(reviewed) - read_again),
        analyzers_only=analyzers_only,
        dependencies_checked=bool(plan.dependencies.locks),
    )


def build_review(
    verdict: Verdict,
    inputs: VerdictInputs,
    facts: ReviewFacts,
    plan: Plan,
    options: ReviewOptions,
    config: RepoConfig,
    history: History,
    reports: list[AgentReport],
    merged: MergedFindings,
    refutations: Refutations | None,
    overview: Overview | None,
    deep_review: DeepReviewResult | None,
    model: Model | None,
) -> Review:
    remaining = {finding.id for finding in facts.findings}
    settled = remaining | history.dismissed_ids
    gone = [finding for finding in history.findings if finding.id not in settled]
    file_reviews = file_reviews_to_cache(reports, [finding for finding in merged.findings if finding.id in remaining])
    return Review(
        verdict=verdict,
        scores=inputs.scores,
        findings=inputs.findings,
        facts=facts,
        fixed=_fixed(gone, plan, config),
        refuted=tuple(finding for finding in merged.findings if finding.id not in remaining),
        overview=overview.overview if overview else "",
        packages=plan.dependencies.packages,
        unmet=tuple(ask for report in reports for ask in report.unmet),
        notes=(*options.notes, *(note for report in reports for note in report.notes)),
        deep_review_notes=deep_review.notes if deep_review else (),
        read_deeply=bool(deep_review and deep_review.read_any),
        language=plan.language,
        usage=model.usage if model else Usage(),
        files=plan.fingerprints,
        cache_entries={**file_reviews, **(refutations.fresh if refutations else {})},
    )


def _fixed(gone: list[Finding], plan: Plan, config: RepoConfig) -> tuple[Finding, ...]:
    """Returns the missing findings that were checked for again. In a skipped file, only secrets are checked for."""
    unread, off = {skip.path for skip in (*plan.skipped, *plan.waiting)}, disabled_names(config)
    unparsed = unread - {lock.file.path for lock in plan.dependencies.locks}
    looked_for = (
        f
        for f in gone
        if f.rule in credentials.RULE_IDS or path_now(f, plan) not in (unparsed if f.is_about_dependencies else unread)
    )
    return tuple(f for f in looked_for if not (f.rule and f.rule.lower() in off))
