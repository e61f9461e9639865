"""One root cause is one comment."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from agents.plan.locator import without_whitespace
from agents.types.finding import Finding, Place
from agents.types.workspace import revision_of

NEARBY = 3
_WORDS = re.compile(r"[\u4e00-\u9fff]|[^\W_]+")
_NAME = re.compile(r"\w+")
_FILLER = frozenset(["a", "an", "and", "by", "for", "from", "in", "is", "not", "of", "on", "the", "to", "with"])


def likeness(one: str, other: str) -> float:
    """The share of words that two texts have in common."""
    a, b = (set(_WORDS.findall(each.lower())) - _FILLER for each in (one, other))
    return 2 * len(a & b) / (len(a) + len(b)) if a or b else 1


def distance(a: Finding, b: Finding) -> float:
    """Lines between two findings: 0 where they overlap."""
    if (a.path, a.side) != (b.path, b.side):
        return float("inf")
    return max(0, a.line - b.end_line, b.line - a.end_line)


def same_kind(a: Finding, b: Finding) -> bool:
    """Whether nothing says that they are different flaws."""
    if a.rule and b.rule:
        return a.rule == b.rule
    return alike(a, b) or (a.axis == b.axis and not (a.cwe and b.cwe))


def alike(a: Finding, b: Finding) -> bool:
    return (a.cwe is not None and a.cwe == b.cwe) or likeness(a.title, b.title) >= 0.5


def explained_alike(a: Finding, b: Finding) -> bool:
    """Whether the explanations could be one in other words. A finding recovered from a summary has none."""
    return not (a.detail and b.detail) or likeness(a.detail, b.detail) >= 0.3


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (-f.severity.rank, f.rule is None, f.path, f.line, f.title))


def merge_duplicates(findings: Iterable[Finding]) -> list[Finding]:
    """Makes one finding of each flaw that was reported more than once at one place."""
    kept: dict[str, list[Finding]] = defaultdict(list)
    for finding in by_severity(findings):
        neighbours = kept[finding.path]
        twin = next((i for i, other in enumerate(neighbours) if _same_flaw(other, finding)), None)
        if twin is None:
            neighbours.append(finding)
        else:
            neighbours[twin] = _absorb(neighbours[twin], finding)
    return by_severity(finding for neighbours in kept.values() for finding in neighbours)


def _same_flaw(a: Finding, b: Finding) -> bool:
    if a.source == b.source:
        return distance(a, b) == 0 and (a.rule == b.rule if a.rule else _said_twice(a, b))
    if a.rule or b.rule:  # One may point at where the value is built and the other at where it is used.
        return same_kind(a, b) if distance(a, b) == 0 else distance(a, b) <= NEARBY and _same_topic(a, b)
    return distance(a, b) == 0 and same_kind(a, b)


def _said_twice(a: Finding, b: Finding) -> bool:
    return likeness(a.title, b.title) >= 0.8 and explained_alike(a, b)


def _same_topic(a: Finding, b: Finding) -> bool:
    return a.cwe == b.cwe if a.cwe and b.cwe else a.axis == b.axis and likeness(a.title, b.title) > 0.2


def _absorb(first: Finding, other: Finding) -> Finding:
    """The graver report speaks. If an analyzer agrees, the finding is the analyzer's, and no model can remove it."""
    update: dict[str, object] = {"id": first.id or other.id, "cwe": other.cwe if other.rule else first.cwe or other.cwe}
    if first.suggestion is None and (first.line, first.end_line) == (other.line, other.end_line):
        update["suggestion"] = other.suggestion
    if other.rule and not first.rule:
        update |= {"rule": other.rule, "source": other.source, "detail": f"{first.detail}\n\n{other.detail}"}
    elif not (first.rule or explained_alike(first, other)):
        update["detail"] = f"{first.detail}\n\n{other.detail}"
    return first.model_copy(update=update)


def group(findings: Sequence[Finding], twins: Iterable[tuple[str, str]] = ()) -> list[Finding]:
    """Lets one finding speak for all that share its cause: the gravest, and of those the earliest.

    `twins` are the ids of findings that are said to be one flaw in different words. That is believed only of
    agents' findings on neighbouring lines, and removes neither, so a mistake cannot lift a block.
    """
    by_id = {finding.id: finding for finding in findings if not finding.rule}
    causes = _causes(findings)
    for one, other in twins:
        if one in by_id and other in by_id and distance(by_id[one], by_id[other]) <= NEARBY:
            causes = {id_: causes[one] if cause == causes[other] else cause for id_, cause in causes.items()}
    members: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        members[causes[finding.id]].append(finding)
    return by_severity(finding for each in members.values() for finding in _led(each))


def _causes(findings: Sequence[Finding]) -> dict[str, str]:
    """By id, the id of the first finding with the same cause."""
    firsts: dict[object, list[Finding]] = defaultdict(list)
    causes = {}
    for finding in findings:
        name = (finding.rule, without_whitespace(finding.quote)) if finding.rule else finding.title.casefold()
        namesakes = firsts[finding.axis, finding.severity, name]
        first = next((other for other in namesakes if finding.rule or _same_mistake(other, finding)), finding)
        if first is finding:
            namesakes.append(finding)
        causes[finding.id] = first.id
    return causes


def _same_mistake(a: Finding, b: Finding) -> bool:
    """A title such as "Wrong result" fits many flaws, so the code and the explanation must agree too."""
    if without_whitespace(a.quote) == without_whitespace(b.quote):
        return explained_alike(a, b)
    same_shape = without_whitespace(_NAME.sub("_", a.quote)) == without_whitespace(_NAME.sub("_", b.quote))
    return (same_shape or likeness(a.quote, b.quote) >= 0.6) and likeness(a.detail, b.detail) >= 0.7


def _led(members: Sequence[Finding]) -> list[Finding]:
    leader, *others = sorted(members, key=lambda finding: (-finding.severity.rank, not finding.in_diff))
    elsewhere = [other for other in others if distance(leader, other)]
    places = (Place(path=other.path, line=other.line, at=revision_of(other.side)) for other in elsewhere)
    return [
        leader.model_copy(update={"also": (*leader.also, *places), "same_as": None}),
        *(other.model_copy(update={"also": (), "same_as": leader.id}) for other in others),
    ]
