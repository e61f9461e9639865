"""Follows findings from one round to the next, so that each is said once and none is forgotten."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from agents.change import digest
from agents.duplicates import alike, distance, likeness, same_kind
from agents.finding import Finding
from agents.grounding import find_again
from agents.history import History
from agents.locator import squash
from agents.plan import Plan


@dataclass(frozen=True)
class _Known:
    before: Finding
    path: str
    now: Finding | None
    """Where its lines are now. None if they have changed."""
    dismissed: bool


def path_now(finding: Finding, plan: Plan) -> str:
    """Follows a rename. A file that the pull request itself added leaves no record of one, so its quote must tell."""
    if finding.path in plan.change.by_path:
        return finding.path
    if renamed := next((f for f in plan.files if f.status == "renamed" and f.old_path == finding.path), None):
        return renamed.path
    if finding.path not in plan.moved_on:
        return finding.path
    arrivals = (file.path for file in plan.files if file.path in plan.moved_on)
    return next((path for path in arrivals if find_again(finding, path, plan)), finding.path)


def follow(
    findings: Sequence[Finding], history: History, plan: Plan, unread: Callable[[Finding], bool]
) -> list[Finding]:
    """This round's findings with their ids, and the open ones that nothing has shown to be fixed.

    `unread` says whether a finding's file escaped its reviewer this time.
    """
    known = _known(history, plan)
    by_path = defaultdict(list)
    for index, finding in enumerate(findings):
        by_path[finding.path].append(index)
    pairs = [(_match(findings[i], old), i, k) for k, old in enumerate(known) for i in by_path[old.path]]

    followed = [finding.model_copy(update={"id": ""}) for finding in findings]
    seen: set[int] = set()
    for strength, i, k in sorted(pairs, key=lambda pair: -pair[0]):
        if strength and not followed[i].id and k not in seen:
            followed[i] = _continued(findings[i], known[k])
            seen.add(k)

    # The hold that stands in for a withdrawn finding must not lapse because a reviewer is silent.
    holding = {dismissal.finding.id for dismissal in history.dismissals if dismissal.needs_person}
    silent = (old for k, old in enumerate(known) if k not in seen and (not old.dismissed or old.before.id in holding))
    carried = [finding for old in silent if (finding := _carried(old, plan, unread))]
    return _named([*followed, *carried], taken={old.before.id for old in known})


def _known(history: History, plan: Plan) -> list[_Known]:
    dismissed = {dismissal.finding.id: dismissal.finding for dismissal in history.dismissals}
    relevant = {
        id_: finding for id_, finding in dismissed.items() if finding.path in plan.moved_on | plan.fingerprints.keys()
    }
    known = []
    for finding in (relevant | {finding.id: finding for finding in history.findings}).values():
        path = path_now(finding, plan)
        known.append(_Known(finding, path, find_again(finding, path, plan), finding.id in dismissed))
    return known


def _match(new: Finding, old: _Known) -> float:
    """How surely `new` is `old` again: 0 if it is not."""
    wording = likeness(new.title, old.before.title)
    if not same_kind(new, old.before) and new.id != old.before.id:
        return 0
    if old.dismissed and not alike(new, old.before) and not old.before.severity.reaches(new.severity):
        return 0  # Dismissing a nit must not silence a graver flaw on the same line.
    if old.now:
        return 2 + wording if distance(new, old.now) == 0 or new.id == old.before.id else 0
    code = likeness(new.quote, old.before.quote)
    if old.dismissed:
        return code if alike(new, old.before) and code >= 0.8 else 0
    return 1 + code if new.id == old.before.id or alike(new, old.before) else 0


def _continued(new: Finding, old: _Known) -> Finding:
    """While its lines stand, a model's second thoughts neither reword a finding nor soften it."""
    if old.now and not new.rule and not old.now.rule and old.now.detail and old.now.severity.reaches(new.severity):
        return old.now
    return new.model_copy(update={"id": old.before.id})


def _carried(old: _Known, plan: Plan, unread: Callable[[Finding], bool]) -> Finding | None:
    """An open finding that was not reported again. Silence clears it only if its lines changed or its rule is quiet."""
    finding = old.now or old.before.model_copy(update={"path": old.path, "in_diff": False, "suggestion": None})
    if unread(finding):
        return finding
    left_the_change = old.path in plan.moved_on and old.path not in plan.fingerprints
    skipped = any(skip.path == old.path for skip in plan.skipped)
    return None if finding.rule or left_the_change or skipped else old.now


def _named(findings: Iterable[Finding], taken: set[str]) -> list[Finding]:
    """A new finding's id comes from its content, so that a review with no memory gives it the same one."""
    named = []
    for finding in findings:
        id_ = finding.id
        if not id_:
            id_ = digest(finding.path, squash(finding.quote), finding.rule or finding.title)[:6]
            while id_ in taken:
                id_ = digest(id_)[:6]
        taken.add(id_)
        named.append(finding.model_copy(update={"id": id_}))
    return named
