"""Tells the flaws that a change introduces from those that were there before."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence, Set

from agents.analyzers.taint.sinks import Flaw


def _what(flaw: Flaw) -> str:
    return flaw.taint.label if flaw.taint else flaw.sink


def _where(flaw: Flaw) -> str:
    return re.sub(r"\W", "", flaw.taint.before) + flaw.sink if flaw.taint else ""


_LIKENESSES: Sequence[Callable[[Flaw], Hashable]] = (
    lambda flaw: (flaw.function, _what(flaw), _where(flaw)),
    lambda flaw: (_what(flaw), _where(flaw)),  # It was moved, or its function renamed.
    lambda flaw: (flaw.function, _what(flaw)),  # The text around it was edited.
    lambda flaw: (flaw.function, _where(flaw)),  # A variable was renamed.
)


def distinct(flaws: Iterable[Flaw]) -> list[Flaw]:
    """The worst for each value in each place, however many paths and sinks it goes on to."""
    worst: dict[Hashable, Flaw] = {}
    for flaw in sorted(flaws, key=lambda flaw: (-flaw.severity.rank, -flaw.line)):
        worst.setdefault((flaw.rule.id, flaw.place, _what(flaw)), flaw)
    return list(worst.values())


def introduced(head: Sequence[Flaw], base: Sequence[Flaw], added: Set[int]) -> list[Flaw]:
    """Each old flaw excuses one like it that is no worse, on an unchanged line for choice. So a copy is new."""
    new = sorted(head, key=lambda flaw: (flaw.place in added, flaw.line in added, flaw.place))
    old = list(base)
    for likeness in _LIKENESSES:
        alike: dict[Hashable, list[Flaw]] = defaultdict(list)
        for flaw in old:
            alike[flaw.rule.id, likeness(flaw)].append(flaw)
        new = [flaw for flaw in new if not _excuse(flaw, alike[flaw.rule.id, likeness(flaw)])]
        old = [flaw for flaws in alike.values() for flaw in flaws]
    return new


def _excuse(flaw: Flaw, candidates: list[Flaw]) -> bool:
    for position in reversed(range(len(candidates))):
        if candidates[position].severity.reaches(flaw.severity):
            del candidates[position]
            return True
    return False
