"""Collects the reasons that still stand, and turns them into a verdict: request changes, hold or approve."""

from dataclasses import dataclass

from agents.types.finding import Finding
from agents.types.history import Approval, ApprovalScope, History
from agents.types.message import Message, text
from agents.types.replace import replace
from agents.types.review import ReviewFacts, Scores, Verdict
from agents.verdict.approvals import apply_confirmations, apply_overrides, files_held, in_force, lifts, scope_of
from agents.verdict.findings import holds, stops
from agents.verdict.reasons import reasons_to_hold, why_nothing_was_reviewed
from agents.verdict.scores import scores
from config import RepoConfig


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


def aggregate(facts: ReviewFacts, config: RepoConfig, history: History) -> VerdictInputs:
    """Leaves out dismissed findings, scores the rest, and collects the reasons to block or hold that still stand."""
    dismissed = {dismissal.finding.id: dismissal for dismissal in history.dismissals}
    findings = tuple(
        replace(finding, same_as=None) if finding.same_as in dismissed else finding
        for finding in facts.findings
        if finding.id not in dismissed
    )
    withdrawn = [f for f in facts.findings if f.id in dismissed and dismissed[f.id].needs_person and stops(f, config)]
    approvals = in_force(history.approvals, facts)
    in_code = [finding for finding in findings if not finding.only_in_history]
    block_reasons, waived = apply_overrides(in_code, approvals, facts, config)
    holding = [finding for finding in findings if finding.only_in_history or holds(finding, config)]
    unconfirmed, confirmed = apply_confirmations(holding, approvals, facts)

    hold_reasons, held_files = reasons_to_hold(facts, withdrawn), files_held(facts, withdrawn)
    if facts.reverts and block_reasons:
        revert = text("It exactly reverts commit {commit}, so its findings only hold it.", commit=facts.reverts[:7])
        block_reasons, hold_reasons, held_files = (), (revert, *hold_reasons), None
    if lifted := next((each for each in approvals if lifts(each, held_files, facts)), None):
        waived += [(lifted, reason) for reason in hold_reasons]

    no_review_reason = why_nothing_was_reviewed(facts)
    if no_review_reason and approvals and approvals[0].fingerprint == facts.fingerprint:
        waived, no_review_reason = [*waived, (approvals[0], no_review_reason)], None
    return VerdictInputs(
        findings=findings,
        scores=scores(in_code, facts.opinions, config.verdict.weights),
        block_reasons=block_reasons,
        hold_reasons=unconfirmed + (() if lifted else hold_reasons),
        no_review_reason=no_review_reason,
        waived=(*waived, *confirmed),
        scope=scope_of(findings, held_files or frozenset()),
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
