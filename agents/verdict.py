"""Scores the findings and decides the verdict. Pure functions of the facts, the config and people's decisions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agents.types.finding import Axis, Finding
from agents.types.history import Approval, ApprovalScope, History
from agents.types.message import Message, listing, text
from agents.types.replace import replace
from agents.types.review import Coverage, ReviewFacts, Score, Scores, UnreviewedPart, Verdict
from config import RepoConfig
from config.fields import Severity
from config.repo import Weights

MAX_SCOPE = 300
"""The most findings and files that an approval keeps track of. Past that, any change ends it."""


@dataclass(frozen=True)
class VerdictInputs:
    findings: tuple[Finding, ...]
    """The open findings."""
    scores: Scores
    block_reasons: tuple[Message, ...]
    """Each is a reason to request changes."""
    hold_reasons: tuple[Message, ...]
    """Each is a reason for a person to look."""
    no_review_reason: Message | None
    """Set if no agent reviewed anything, which rules out an approval even when nothing is wrong."""
    waived: tuple[tuple[Approval, Message], ...]
    """The reasons that a person has set aside. They are not among those above."""
    scope: ApprovalScope | None
    """What an approval given now would cover."""


def blocks(finding: Finding, config: RepoConfig) -> bool:
    """Whether a finding is severe enough to block. The last matching `paths` rule with `block_on` sets the level."""
    if finding.is_about_dependencies and config.dependencies.block_on:
        return finding.severity.reaches(config.dependencies.block_on)
    levels = [rule.block_on for rule in config.paths if rule.block_on and rule.match.matches(finding.path)]
    return not finding.only_in_history and finding.severity.reaches(levels[-1] if levels else config.verdict.block_on)


def holds(finding: Finding, config: RepoConfig) -> bool:
    """Whether a finding is a regression on a rare path. A person decides if that is a fair price for the change.

    It applies only where a common regression would block.
    """
    is_rare = finding.is_regression and finding.severity is Severity.MEDIUM
    return is_rare and not blocks(finding, config) and blocks(replace(finding, severity=Severity.HIGH), config)


def stops(finding: Finding, config: RepoConfig) -> bool:
    """Whether a finding keeps the change from being approved."""
    return blocks(finding, config) or holds(finding, config)


def worth_a_comment(finding: Finding, config: RepoConfig) -> bool:
    return finding.in_diff and not finding.same_as and finding.severity.reaches(config.comments.min_severity)


def inline_findings(findings: Sequence[Finding], config: RepoConfig) -> tuple[Finding, ...]:
    """Returns the findings that get an inline comment. The rest are listed in the summary."""
    return tuple(finding for finding in findings if worth_a_comment(finding, config))[: config.comments.max]


def aggregate(facts: ReviewFacts, config: RepoConfig, history: History) -> VerdictInputs:
    """Leaves out dismissed findings, scores the rest, and collects the reasons to block or hold that still stand."""
    dismissed = {dismissal.finding.id: dismissal for dismissal in history.dismissals}
    findings = tuple(
        replace(finding, same_as=None) if finding.same_as in dismissed else finding
        for finding in facts.findings
        if finding.id not in dismissed
    )
    withdrawn = [f for f in facts.findings if f.id in dismissed and dismissed[f.id].needs_person and stops(f, config)]
    approvals = _in_force(history.approvals, facts)
    in_code = [finding for finding in findings if not finding.only_in_history]
    block_reasons, waived = _apply_overrides(in_code, approvals, facts, config)
    holding = [finding for finding in findings if finding.only_in_history or holds(finding, config)]
    unconfirmed, confirmed = _apply_confirmations(holding, approvals, facts)

    hold_reasons, held_files = _hold_reasons(facts, withdrawn), _held_files(facts, withdrawn)
    if facts.reverts and block_reasons:
        revert = text("It exactly reverts commit {commit}, so its findings only hold it.", commit=facts.reverts[:7])
        block_reasons, hold_reasons, held_files = (), (revert, *hold_reasons), None
    if lifted := next((each for each in approvals if _lifts(each, held_files, facts)), None):
        waived += [(lifted, reason) for reason in hold_reasons]

    no_review_reason = _no_review_reason(facts)
    if no_review_reason and approvals and approvals[0].fingerprint == facts.fingerprint:
        waived, no_review_reason = [*waived, (approvals[0], no_review_reason)], None
    return VerdictInputs(
        findings=findings,
        scores=scores(in_code, facts.opinions, config.verdict.weights),
        block_reasons=block_reasons,
        hold_reasons=unconfirmed + (() if lifted else hold_reasons),
        no_review_reason=no_review_reason,
        waived=(*waived, *confirmed),
        scope=_scope(findings, held_files or frozenset()),
    )


def _in_force(approvals: Sequence[Approval], facts: ReviewFacts) -> list[Approval]:
    """Returns the approvals that may apply. Those of this very change come first, then overrides before the rest."""
    usable = (each for each in approvals if each.fingerprint == facts.fingerprint or not facts.from_fork)
    return sorted(usable, key=lambda each: (each.fingerprint != facts.fingerprint, not each.override))


def _apply_overrides(
    findings: Sequence[Finding], approvals: Sequence[Approval], facts: ReviewFacts, config: RepoConfig
) -> tuple[tuple[Message, ...], list[tuple[Approval, Message]]]:
    """Returns the reasons to block that remain without the overridden findings, and those that were overridden."""
    reasons = tuple(_block_reasons(findings, facts, config))
    for override in (each for each in approvals if each.override):
        if override.scope:
            findings = [finding for finding in findings if not override.scope.includes(finding)]
        elif override.fingerprint == facts.fingerprint:
            findings = []
        if not any(_block_reasons(findings, facts, config)):
            return (), [(override, reason) for reason in reasons]
    return tuple(_block_reasons(findings, facts, config)), []


def _apply_confirmations(
    holding: Sequence[Finding], approvals: Sequence[Approval], facts: ReviewFacts
) -> tuple[tuple[Message, ...], list[tuple[Approval, Message]]]:
    """Returns a reason to hold for each of these findings, apart from those that a person approved after seeing."""
    reasons, confirmed = [], []
    for finding in holding:
        covering = (
            each
            for each in approvals
            if (each.scope.includes(finding) if each.scope else each.override and each.fingerprint == facts.fingerprint)
        )
        if approval := next(covering, None):
            confirmed.append((approval, _why_it_holds(finding)))
        else:
            reasons.append(_why_it_holds(finding))
    return tuple(dict.fromkeys(reasons)), confirmed


def _why_it_holds(finding: Finding) -> Message:
    if finding.only_in_history:
        return text(
            "An earlier commit has a secret in {path}. Rotate it, then confirm with `/review dismiss {id}`.",
            path=finding.path,
            id=finding.id,
        )
    return text("It breaks a rare case that worked before, so a person must decide: {title}", title=finding.title)


def _hold_reasons(facts: ReviewFacts, withdrawn: Sequence[Finding]) -> tuple[Message, ...]:
    appeals = (
        text("A blocking finding was withdrawn on the author's word, so a person must look: {title}", title=f.title)
        for f in withdrawn
    )
    return tuple(dict.fromkeys([*_coverage_reasons(facts.coverage), *facts.hold_reasons, *appeals]))


def _held_files(facts: ReviewFacts, withdrawn: Sequence[Finding]) -> frozenset[str] | None:
    """Returns the fingerprints of the files that cause a hold, or None if it depends on more than those."""
    paths = {*(facts.held_paths or ()), *(finding.path for finding in withdrawn)}
    if facts.held_paths is None or not paths <= facts.file_fingerprints.keys():
        return None
    return frozenset(facts.file_fingerprints[path] for path in paths)


def _lifts(approval: Approval, held_files: frozenset[str] | None, facts: ReviewFacts) -> bool:
    """Whether the person approved this very change, or a hold on the same change to each of these files."""
    if approval.fingerprint == facts.fingerprint:
        return True
    return bool(approval.scope and held_files and held_files <= approval.scope.files)


def _scope(findings: Sequence[Finding], held_files: frozenset[str]) -> ApprovalScope | None:
    if len(findings) + len(held_files) > MAX_SCOPE:
        return None
    return ApprovalScope(
        findings={ApprovalScope.key(finding): finding.severity for finding in findings}, files=held_files
    )


def is_blocked(inputs: VerdictInputs) -> bool:
    return bool(inputs.block_reasons)


def needs_a_person(inputs: VerdictInputs) -> bool:
    return bool(inputs.hold_reasons or inputs.no_review_reason)


def request_changes(inputs: VerdictInputs) -> Verdict:
    return Verdict(outcome="request_changes", conclusion="failure", reasons=inputs.block_reasons + inputs.hold_reasons)


def hold(inputs: VerdictInputs) -> Verdict:
    if inputs.no_review_reason and not inputs.hold_reasons:
        return Verdict(outcome="hold", conclusion="neutral", reasons=(inputs.no_review_reason, *_waivers(inputs)))
    return Verdict(outcome="hold", conclusion="action_required", reasons=inputs.hold_reasons)


def approve(inputs: VerdictInputs) -> Verdict:
    if not inputs.waived:
        return Verdict(outcome="approve", conclusion="success", reasons=(text("No finding blocks this change."),))
    return Verdict(
        outcome="approve",
        conclusion="success",
        reasons=_waivers(inputs),
        passed_by=inputs.waived[0][0].by,
        overridden=all(approval.override for approval, _ in inputs.waived),
    )


def _waivers(inputs: VerdictInputs) -> tuple[Message, ...]:
    """Says who set each reason aside, and why."""
    lines = []
    for approval, reason in inputs.waived:
        lines.append(text("{person} approved it, overriding this: {reason}", person=approval.by, reason=reason))
        if approval.reason:
            lines.append(text("{person} gave this reason: {reason}", person=approval.by, reason=approval.reason))
    return tuple(dict.fromkeys(lines))


def _block_reasons(findings: Sequence[Finding], facts: ReviewFacts, config: RepoConfig) -> Iterator[Message]:
    scored = scores([f for f in findings if not f.is_about_dependencies], facts.opinions, config.verdict.weights)
    blocking = [finding for finding in findings if blocks(finding, config)]
    blocking_ids = {finding.id for finding in blocking}
    titles = [finding.title for finding in blocking if finding.same_as not in blocking_ids]
    if len(titles) == 1:
        yield text("One finding blocks this change: {title}", title=titles[0])
    elif titles:
        yield text("{count} findings block this change, first of all: {title}", count=len(titles), title=titles[0])
    elif findings and scored.overall < config.verdict.threshold:
        threshold = config.verdict.threshold
        yield text(
            "The score of {score:g} is under the threshold of {threshold:g}.", score=scored.overall, threshold=threshold
        )


def _coverage_reasons(coverage: Coverage) -> Iterator[Message]:
    yield from map(_describe, _merged(coverage.unreviewed))
    waiting: dict[Message, list[str]] = {}
    for file in coverage.waiting:
        waiting.setdefault(file.reason, []).append(file.path)
    for reason, paths in waiting.items():
        yield text("No review of {paths}. {cause}", paths=listing(paths), cause=reason)


def _merged(unreviewed: Sequence[UnreviewedPart]) -> list[UnreviewedPart]:
    """Merges parts with the same cause and paths, so that an outage which stopped every agent is reported once."""
    merged: dict[tuple[Message, tuple[str, ...]], UnreviewedPart] = {}
    for part in unreviewed:
        key = part.cause, part.paths
        merged[key] = part if merged.get(key, part).source == part.source else replace(part, source=None)
    return list(merged.values())


def _describe(part: UnreviewedPart) -> Message:
    if part.paths and part.source:
        return text(
            "No {source} review of {paths}. {cause}", source=part.source, paths=listing(part.paths), cause=part.cause
        )
    if part.paths:
        return text("No review of {paths}. {cause}", paths=listing(part.paths), cause=part.cause)
    return part.cause


def _no_review_reason(facts: ReviewFacts) -> Message | None:
    coverage = facts.coverage
    if coverage.needed_no_reading:
        return text("No changed file needs reading.") if coverage.skipped else text("There are no changes to review.")
    if coverage.analyzers_only:
        return text("Only the analyzers ran, and they alone never approve.")
    return None


PENALTIES = {Severity.CRITICAL: 9, Severity.HIGH: 4, Severity.MEDIUM: 0.5, Severity.LOW: 0.1}
MAX_LOW_PENALTY = 1


def scores(findings: Sequence[Finding], opinions: Mapping[Axis, float], weights: Weights) -> Scores:
    quality, security = (
        _score([finding for finding in findings if finding.axis == axis and not finding.same_as], opinions.get(axis))
        for axis in ("quality", "security")
    )
    overall = (quality.value * weights.quality + security.value * weights.security) / (
        weights.quality + weights.security
    )
    return Scores(quality=quality, security=security, overall=round(overall, 2))


def _score(findings: Sequence[Finding], opinion: float | None) -> Score:
    """Scores one axis. The agent's own score can lower the result by at most one point, and never raises it."""
    counts = Counter(finding.severity for finding in findings)
    penalties = {
        severity: round(cost * counts[severity], 2) for severity, cost in PENALTIES.items() if counts[severity]
    }
    if Severity.LOW in penalties:
        penalties[Severity.LOW] = min(penalties[Severity.LOW], MAX_LOW_PENALTY)
    from_findings = round(max(0, 10 - sum(penalties.values())), 2)
    value = from_findings if opinion is None else max(0, from_findings - 1, min(opinion, from_findings))
    by_name = {str(severity): points for severity, points in penalties.items()}
    return Score(value=round(value, 2), from_findings=from_findings, penalties=by_name, opinion=opinion)
