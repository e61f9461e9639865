"""Decides when two findings are the same flaw.

Reports of one flaw at one place are merged into one finding. Findings with one cause at several places are grouped
under a leader, which gets the comment and counts toward the score.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from agents.plan.locator import without_whitespace
from agents.types.finding import Finding, Place
from agents.types.history import History
from agents.types.replace import replace
from agents.types.workspace import revision_of

NEARBY = 3
_WORDS = re.compile(r"[\u4e00-\u9fff]|[^\W_]+")
_NAME = re.compile(r"\w+")
_STOP_WORDS = frozenset(["a", "an", "and", "by", "for", "from", "in", "is", "not", "of", "on", "the", "to", "with"])


class LineIndex:
    """The positions of findings in a list, by line, so that each need not be compared with every other."""

    def __init__(self) -> None:
        self._at: defaultdict[tuple[str, int], list[int]] = defaultdict(list)

    def add(self, position: int, finding: Finding) -> None:
        for line in range(finding.line, max(finding.line, finding.end_line) + 1):
            self._at[finding.path, line].append(position)

    def near(self, finding: Finding) -> set[int]:
        """Those within `NEARBY` lines, on either side of the diff."""
        lines = range(finding.line - NEARBY, max(finding.line, finding.end_line) + NEARBY + 1)
        return {position for line in lines for position in self._at.get((finding.path, line), ())}


def likeness(one: str, other: str) -> float:
    """The share of words that two texts have in common."""
    a, b = _words(one), _words(other)
    return 2 * len(a & b) / (len(a) + len(b)) if a or b else 1


@lru_cache(256)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORDS.findall(text.lower())) - _STOP_WORDS


def distance(a: Finding, b: Finding) -> float:
    """Lines between two findings: 0 where they overlap."""
    if (a.path, a.side) != (b.path, b.side):
        return float("inf")
    return max(0, a.line - b.end_line, b.line - a.end_line)


def same_kind(a: Finding, b: Finding) -> bool:
    """Whether two findings could be the same kind of flaw, judging by rule, CWE, title and category."""
    if a.rule and b.rule:
        return a.rule == b.rule and (a.package == b.package or not (a.package and b.package))
    return alike(a, b) or (a.axis == b.axis and not (a.cwe and b.cwe))


def alike(a: Finding, b: Finding) -> bool:
    """Whether two findings have the same CWE or similar titles."""
    return (a.cwe is not None and a.cwe == b.cwe) or likeness(a.title, b.title) >= 0.5


def explained_alike(a: Finding, b: Finding) -> bool:
    """Whether the explanations are similar, or one is missing, as in a finding recovered from a summary."""
    return not (a.detail and b.detail) or likeness(a.detail, b.detail) >= 0.3


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(
        findings, key=lambda f: (-f.severity.rank, not f.is_rare_regression, f.rule is None, f.path, f.line, f.title)
    )


def merge_duplicates(findings: Iterable[Finding]) -> list[Finding]:
    """Makes one finding of each flaw that was reported more than once at one place."""
    kept: list[Finding] = []
    places = LineIndex()
    for finding in by_severity(findings):
        index = next((i for i in sorted(places.near(finding)) if _same_flaw(kept[i], finding)), None)
        if index is None:
            places.add(len(kept), finding)
            kept.append(finding)
        else:
            kept[index] = _combined(kept[index], finding)
    return by_severity(kept)


def _same_flaw(a: Finding, b: Finding) -> bool:
    if a.rule != b.rule and _same_lock_entry(a, b):
        return True
    if a.source == b.source:
        return distance(a, b) == 0 and (bool(b.rule) and same_kind(a, b) if a.rule else _repeated(a, b))
    if a.rule or b.rule:  # One may point at where the value is built and the other at where it is used.
        return same_kind(a, b) if distance(a, b) == 0 else distance(a, b) <= NEARBY and _same_topic(a, b)
    return overlaps(a, b)


def _same_lock_entry(a: Finding, b: Finding) -> bool:
    """Whether both are signs of tampering on one line of a lock file, and not about different packages."""
    are_signs = all((each.rule or "").startswith("lockfile-") for each in (a, b))
    return are_signs and distance(a, b) == 0 and len({a.package, b.package} - {None}) < 2


def _repeated(a: Finding, b: Finding) -> bool:
    return likeness(a.title, b.title) >= 0.8 and explained_alike(a, b)


def _same_topic(a: Finding, b: Finding) -> bool:
    return a.cwe == b.cwe if a.cwe and b.cwe else a.axis == b.axis and likeness(a.title, b.title) > 0.2


def _combined(first: Finding, other: Finding) -> Finding:
    """Combines two reports of one flaw, in the words of `first`, which is at least as severe.

    If either is an analyzer's, so is the result, and no model can remove it.
    """
    same_lines = (first.line, first.end_line) == (other.line, other.end_line)
    reporter = other if other.rule and not first.rule else first
    adds_detail = other.rule != first.rule if other.rule else not (first.rule or explained_alike(first, other))
    adds_regression = other.is_regression and not first.is_regression
    return replace(
        first,
        id=first.id or other.id,
        cwe=other.cwe if other.rule else first.cwe or other.cwe,
        suggestion=other.suggestion if first.suggestion is None and same_lines else first.suggestion,
        behaviour=other.behaviour if adds_regression else first.behaviour or other.behaviour,
        rule=reporter.rule,
        source=reporter.source,
        detail=f"{first.detail}\n\n{other.detail}" if adds_detail else first.detail,
    )


def overlaps(a: Finding, b: Finding) -> bool:
    """Whether two findings share a line and could be the same kind of flaw."""
    return distance(a, b) == 0 and same_kind(a, b)


def without_known(findings: Sequence[Finding], known: Sequence[Finding]) -> tuple[Finding, ...]:
    """Drops the deep review's findings that repeat a known one, or each other, and weigh no more than it."""
    added: list[Finding] = []
    for new in by_severity(findings):
        if not any(overlaps(new, old) and old.weight >= new.weight for old in (*known, *added)):
            added.append(new)
    return tuple(added)


def restates(new: Finding, old: Finding) -> bool:
    """Whether `new` reports the same flaw as `old`, at the same severity or a lower one."""
    same_place = (new.path, new.quote) == (old.path, old.quote) or distance(new, old) <= NEARBY
    return same_place and same_kind(new, old) and old.weight >= new.weight


def covers(new: Finding, old: Finding) -> bool:
    """Whether `new` quotes the same code as `old`, at the same severity or a higher one."""
    same_code = new.quote in old.quote or old.quote in new.quote
    return new.path == old.path and same_code and new.weight >= old.weight


def group_by_cause(
    findings: Iterable[Finding], duplicates: Iterable[tuple[str, str]], history: History
) -> list[Finding]:
    """Groups findings that share a cause, so that each group gets one comment and one penalty.

    A finding that led its group in the last review is preferred as leader, because it has the comment.
    Dismissed findings join no group.
    """
    ordered, dismissed = by_severity(findings), history.dismissed_ids
    leaders = {finding.id for finding in history.findings if not finding.same_as}
    still_open = sorted((f for f in ordered if f.id not in dismissed), key=lambda finding: finding.id not in leaders)
    pairs = [*duplicates, *((f.same_as, f.id) for f in history.findings if f.same_as)]
    return by_severity([*_group(still_open, pairs), *(finding for finding in ordered if finding.id in dismissed)])


def _group(findings: Sequence[Finding], duplicates: Iterable[tuple[str, str]]) -> list[Finding]:
    """Groups findings by cause. Each group's leader is its most severe finding, and of those the earliest.

    `duplicates` are pairs of ids that the verifier calls one flaw. They count only for agents' findings on nearby
    lines. Grouping removes no finding, so a wrong pair cannot lift a block.
    """
    by_id = {finding.id: finding for finding in findings if not finding.rule}
    causes = _causes(findings)
    for one, other in duplicates:
        if one in by_id and other in by_id and distance(by_id[one], by_id[other]) <= NEARBY:
            causes = {id_: causes[one] if cause == causes[other] else cause for id_, cause in causes.items()}
    members: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        members[causes[finding.id]].append(finding)
    return by_severity(finding for each in members.values() for finding in _with_leader(each))


def _causes(findings: Sequence[Finding]) -> dict[str, str]:
    """Maps each finding's id to the id of the first finding with the same cause."""
    firsts: dict[object, list[Finding]] = defaultdict(list)
    causes = {}
    for finding in findings:
        name = (
            (finding.rule, finding.package or without_whitespace(finding.quote))
            if finding.rule
            else finding.title.casefold()
        )
        candidates = firsts[finding.axis, finding.severity, name]
        first = next((other for other in candidates if finding.rule or _same_mistake(other, finding)), finding)
        if first is finding:
            candidates.append(finding)
        causes[finding.id] = first.id
    return causes


def _same_mistake(a: Finding, b: Finding) -> bool:
    """Whether two findings with one title also agree in code and explanation: "Wrong result" fits many flaws."""
    if without_whitespace(a.quote) == without_whitespace(b.quote):
        return explained_alike(a, b)
    same_shape = without_whitespace(_NAME.sub("_", a.quote)) == without_whitespace(_NAME.sub("_", b.quote))
    return (same_shape or likeness(a.quote, b.quote) >= 0.6) and likeness(a.detail, b.detail) >= 0.7


def _with_leader(members: Sequence[Finding]) -> list[Finding]:
    leader, *others = sorted(members, key=lambda finding: (finding.weight, finding.in_diff), reverse=True)
    elsewhere = [other for other in others if distance(leader, other)]
    places = (Place(path=other.path, line=other.line, at=revision_of(other.side)) for other in elsewhere)
    return [
        replace(leader, also=(*leader.also, *places), same_as=None),
        *(replace(other, also=(), same_as=leader.id) for other in others),
    ]
