"""Works out which reasons people's approvals and overrides set aside, and what a new approval would cover."""

from collections.abc import Sequence

from agents.types.finding import Finding
from agents.types.history import Approval, ApprovalScope
from agents.types.message import Message
from agents.types.review import ReviewFacts
from agents.verdict.reasons import reasons_to_block, why_it_holds
from config import RepoConfig

MAX_SCOPE = 300
"""The most findings and files that an approval keeps track of. Past that, any change ends it."""


def in_force(approvals: Sequence[Approval], facts: ReviewFacts) -> list[Approval]:
    """Returns the approvals that may apply. Those of this very change come first, then overrides before the rest."""
    usable = (each for each in approvals if each.fingerprint == facts.fingerprint or not facts.from_fork)
    return sorted(usable, key=lambda each: (each.fingerprint != facts.fingerprint, not each.override))


def apply_overrides(
    findings: Sequence[Finding], approvals: Sequence[Approval], facts: ReviewFacts, config: RepoConfig
) -> tuple[tuple[Message, ...], list[tuple[Approval, Message]]]:
    """Returns the reasons to block that remain without the overridden findings, and those that were overridden."""
    reasons = tuple(reasons_to_block(findings, facts, config))
    for override in (each for each in approvals if each.override):
        if override.scope:
            findings = [finding for finding in findings if not override.scope.includes(finding)]
        elif override.fingerprint == facts.fingerprint:
            findings = []
        if not any(reasons_to_block(findings, facts, config)):
            return (), [(override, reason) for reason in reasons]
    return tuple(reasons_to_block(findings, facts, config)), []


def apply_confirmations(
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
            confirmed.append((approval, why_it_holds(finding)))
        else:
            reasons.append(why_it_holds(finding))
    return tuple(dict.fromkeys(reasons)), confirmed


def files_held(facts: ReviewFacts, withdrawn: Sequence[Finding]) -> frozenset[str] | None:
    """Returns the fingerprints of the files that cause a hold, or None if it depends on more than those."""
    paths = {*(facts.held_paths or ()), *(finding.path for finding in withdrawn)}
    if facts.held_paths is None or not paths <= facts.file_fingerprints.keys():
        return None
    return frozenset(facts.file_fingerprints[path] for path in paths)


def lifts(approval: Approval, held_files: frozenset[str] | None, facts: ReviewFacts) -> bool:
    """Whether the person approved this very change, or a hold on the same change to each of these files."""
    if approval.fingerprint == facts.fingerprint:
        return True
    return bool(approval.scope and held_files and held_files <= approval.scope.files)


def scope_of(findings: Sequence[Finding], held_files: frozenset[str]) -> ApprovalScope | None:
    if len(findings) + len(held_files) > MAX_SCOPE:
        return None
    return ApprovalScope(
        findings={ApprovalScope.key(finding): finding.severity for finding in findings}, files=held_files
    )
