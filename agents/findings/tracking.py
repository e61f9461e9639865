"""Follows findings from one review to the next, so that each is posted once and stays open until it is fixed."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from agents.analyzers import credentials
from agents.analyzers.types import SOURCE
from agents.findings.duplicates import (
    NEARBY,
    LineIndex,
    alike,
    by_severity,
    distance,
    explained_alike,
    likeness,
    merge_duplicates,
    overlaps,
    same_kind,
)
from agents.findings.grounding import find_again
from agents.findings.suggestions import tidied
from agents.plan.locator import without_whitespace
from agents.plan.plan import Plan
from agents.types.change import digest
from agents.types.finding import Finding
from agents.types.history import History
from agents.types.message import text, translations
from agents.types.replace import replace
from agents.types.review import AgentReport, MergedFindings
from agents.workflow.stopping import stop_if_unwanted

DEEP_REVIEW = "supervisor"
"""The source of the deep review's report."""
_MAX_LINES_MOVED = 10
"""How far a finding may move and still be the same one, when its code has mostly changed."""
_MAX_FINDINGS_PASSED = 25
"""How many other findings in its file it may move past, when its code has changed."""
_MAX_REHASHES = 500


@dataclass(frozen=True)
class _Earlier:
    """A finding from an earlier review, and where it is now."""

    before: Finding
    path: str
    now: Finding | None
    """Where its lines are now. None if they have changed."""
    dismissed: bool


def merge_findings(reports: list[AgentReport], plan: Plan, history: History) -> MergedFindings:
    """Makes one list from all reports and the findings still open, with each flaw once and under a stable id."""
    unreadable = {path for part in plan.unreviewed for path in part.paths}
    missed: dict[str, set[str]] = {report.source: set() for report in reports}
    for report in reports:
        missed[report.source].update(path for part in report.unreviewed for path in part.paths)
    unparsed = {skip.path for skip in plan.waiting} - {lock.file.path for lock in plan.dependencies.locks}

    def unread(finding: Finding) -> bool:
        if finding.path in unreadable or _not_available(finding, plan):
            return True
        if finding.rule:
            return finding.path in missed[SOURCE] or (finding.package is not None and finding.path in unparsed)
        no_model = missed.keys() == {SOURCE} and finding.path in plan.fingerprints
        return no_model or any(finding.path in paths for paths in missed.values())

    def follow(findings: Iterable[Finding]) -> list[Finding]:
        return _follow(merge_duplicates(findings), history, plan, unread)

    ordinary = [tidied(each, plan) for report in reports if report.source != DEEP_REVIEW for each in report.findings]
    deep = [tidied(each, plan) for report in reports if report.source == DEEP_REVIEW for each in report.findings]
    findings = follow(ordinary)
    if deep:
        # One that overlaps an agent's open finding stays apart: if they were merged, refuting it would remove both.
        still_open = [each for each in findings if not each.rule and each.id not in history.dismissed_ids]
        apart = [new for new in deep if any(overlaps(new, old) for old in still_open)]
        findings = follow([*ordinary, *(new for new in deep if new not in apart)])
        taken = {each.id for each in (*findings, *history.findings)}.union(history.dismissed_ids)
        findings += _with_ids(apart, taken)
    return MergedFindings(tuple(by_severity(findings)))


def _not_available(finding: Finding, plan: Plan) -> bool:
    """Whether the finding's lines could not be fetched, so that not finding them says nothing."""
    if plan.change.incomplete and finding.path not in plan.fingerprints:
        return True
    shown = plan.locator.file_lines(finding.path, finding.side).lines
    return not (plan.workspace.whole or finding.in_diff or finding.line in shown)


def path_now(finding: Finding, plan: Plan) -> str:
    """Returns the current path of a finding's file, following renames.

    Git reports no rename for a file that the pull request added or rewrote, so then the quote is searched for.
    """
    if finding.path not in plan.change.by_path:
        renames = (file for file in plan.change.files if file.status == "renamed" and file.old_path == finding.path)
        if renamed := next(renames, None):
            return renamed.path
    if finding.path not in plan.changed_since_last_review or plan.locator.file_lines(finding.path, finding.side).lines:
        return finding.path
    candidates = (file.path for file in plan.change.files if file.path in plan.changed_since_last_review)
    return next((path for path in candidates if find_again(finding, path, plan)), finding.path)


def _follow(
    findings: Sequence[Finding], history: History, plan: Plan, unread: Callable[[Finding], bool]
) -> list[Finding]:
    """Returns this review's findings with their ids, and the earlier ones that are not known to be fixed.

    `unread` says whether the finding's file went unreviewed this time.
    """
    known = _earlier_findings(history, plan)
    pairs = [(_match_strength(findings[i], known[k]), i, k) for i, k in _possible_pairs(findings, known)]

    followed = [replace(finding, id="") for finding in findings]
    seen: set[int] = set()
    for strength, i, k in sorted(pairs, key=lambda pair: -pair[0]):
        if strength and not followed[i].id and k not in seen:
            followed[i] = _continued(findings[i], known[k])
            seen.add(k)

    carried = filter(None, (_carried_over(old, plan, unread) for k, old in enumerate(known) if k not in seen))
    return _with_ids([*followed, *carried], taken={old.before.id for old in known})


def _possible_pairs(findings: Sequence[Finding], known: Sequence[_Earlier]) -> Iterator[tuple[int, int]]:
    """Yields the positions of each new and earlier finding that are worth comparing."""
    places, by_id, by_path = LineIndex(), defaultdict(set), defaultdict(list)
    for i, finding in sorted(enumerate(findings), key=lambda pair: pair[1].line):
        places.add(i, finding)
        by_id[finding.path, finding.id].add(i)
        by_path[finding.path].append(i)
    for k, old in enumerate(known):
        stop_if_unwanted()
        if old.now:
            near = places.near(old.now)
        else:
            at = bisect_left(by_path[old.path], old.before.line, key=lambda i: findings[i].line)
            near = set(by_path[old.path][max(0, at - _MAX_FINDINGS_PASSED) : at + _MAX_FINDINGS_PASSED])
        yield from ((i, k) for i in sorted(near | by_id[old.path, old.before.id]))


def _earlier_findings(history: History, plan: Plan) -> list[_Earlier]:
    dismissed = {dismissal.finding.id: dismissal.finding for dismissal in history.dismissals}
    known = []
    for earlier in (dismissed | {finding.id: finding for finding in history.findings}).values():
        finding = replace(earlier, also=(), same_as=None)  # Each review groups findings again.
        path = path_now(finding, plan)
        known.append(_Earlier(finding, path, find_again(finding, path, plan), finding.id in dismissed))
    # A finding that seems to have moved onto another finding's lines was on a copy of that code. The copy is gone.
    occupied = {_place(old.now) for old in known if old.now and old.path == old.before.path}
    return [old for old in known if not (old.now and old.path != old.before.path and _place(old.now) in occupied)]


def _place(finding: Finding) -> tuple[str, str, int]:
    return finding.path, finding.side, finding.line


def _match_strength(new: Finding, old: _Earlier) -> float:
    """Scores how likely it is that `new` is the same finding as `old`. 0 means that it is not."""
    same_id, wording = new.id == old.before.id, likeness(new.title, old.before.title)
    if not (same_id or same_kind(new, old.before)):
        return 0
    if old.dismissed and old.before.only_in_history and not new.only_in_history:
        return 0  # That a secret was rotated says nothing about the next one in its place.
    if old.dismissed and old.before.secret_digest not in ("", new.secret_digest) and credentials.is_leak(new):
        return 0  # Dismissing a made-up secret must not hide a real one that replaces it.
    if old.dismissed and not alike(new, old.before) and old.before.weight < new.weight:
        return 0  # Dismissing a minor finding must not hide a more severe one on the same line.
    if old.now:
        if same_id or distance(new, old.now) == 0:
            return 2 + wording + likeness(new.detail, old.before.detail)
        is_adjacent = distance(new, old.now) <= NEARBY and not (new.rule or old.dismissed)
        return wording if is_adjacent and wording >= 0.6 and explained_alike(new, old.before) else 0
    code = likeness(new.quote, old.before.quote)
    if old.dismissed:
        return code if alike(new, old.before) and code >= 0.8 else 0
    # A rule or a CWE only names a kind of flaw, so the code must also be similar or nearby.
    nearby = abs(new.line - old.before.line) <= _MAX_LINES_MOVED
    same_one = code >= 0.7 or (nearby if new.rule else (nearby or wording >= 0.5) and explained_alike(new, old.before))
    return 1 + code if same_id or (alike(new, old.before) and same_one) else 0


def _continued(new: Finding, old: _Earlier) -> Finding:
    """Picks the version to keep. While the lines are unchanged, a model cannot reword a finding or lower it."""
    if old.now and not new.rule and not old.now.rule and old.now.detail and old.now.weight >= new.weight:
        return old.now
    if old.now and old.now.is_regression and old.now.weight > new.weight:
        return replace(new, id=old.before.id, severity=old.now.severity, behaviour=old.now.behaviour)
    return replace(new, id=old.before.id)


def _carried_over(old: _Earlier, plan: Plan, unread: Callable[[Finding], bool]) -> Finding | None:
    """Returns an earlier finding that was not reported again, or None if it is no longer open.

    A model's finding stays open until its lines change or its file is skipped or leaves the change. An analyzer's
    closes as soon as the analyzer stops reporting it. Neither closes if the file went unreviewed. A secret whose line
    is gone stays open even if its commit was pushed over, because GitHub keeps that commit.
    """
    finding = old.now or replace(old.before, path=old.path)
    if unread(finding):
        return old.now or replace(finding, in_diff=False, suggestion=None)
    if credentials.is_leak(finding) and (old.before.only_in_history or not (old.now or old.dismissed)):
        earlier = text("An earlier commit has it.").render(translations(plan.language))
        return old.before if old.before.only_in_history else credentials.in_history(finding, earlier, plan.language)
    left_the_change = old.path in plan.changed_since_last_review and old.path not in plan.fingerprints
    skipped = any(skip.path == old.path for skip in plan.skipped)
    return None if finding.rule or left_the_change or skipped else old.now


def _with_ids(findings: Iterable[Finding], taken: set[str]) -> list[Finding]:
    """Gives each new finding an id derived from its content, so that a review with no history gives the same id."""
    result = []
    unused: dict[str, Iterator[str]] = {}
    for finding in findings:
        id_ = finding.id
        if not id_:
            first = digest(finding.path, without_whitespace(finding.quote), finding.rule or finding.title)[:6]
            id_ = next(each for each in unused.setdefault(first, _ids_from(first)) if each not in taken)
        taken.add(id_)
        result.append(replace(finding, id=id_))
    return result


def _ids_from(id_: str) -> Iterator[str]:
    """The ids for findings with the same content. Hashing six digits again and again would end in a cycle."""
    for n in count():
        yield id_
        id_ = (digest(id_) if n < _MAX_REHASHES else digest(id_, n))[:6]
