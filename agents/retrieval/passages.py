"""Files cut into pieces small enough to show."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agents.retrieval.terms import terms

_HEADING = re.compile(r"(?:#{1,6}|={1,6}) \S")
_UNDERLINE = re.compile(r"([=~^-])\1{2,}\s*$")
_ENOUGH, _TOO_MUCH = 500, 1200
"""Characters. A passage ends at the first blank line past the one, and at any line past the other."""


@dataclass(frozen=True, slots=True)
class LineRange:
    """Lines `start` to `end` of a file at the head, both included."""

    path: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Passage:
    start: int
    end: int
    heading: str
    terms: Counter[str]
    """Its heading's among them."""


@dataclass(frozen=True, slots=True)
class Passages:
    all: tuple[Passage, ...]

    @property
    def size(self) -> int:
        return sum(300 + 90 * len(passage.terms) for passage in self.all)

    @classmethod
    def of(cls, lines: Sequence[str], *, prose: bool) -> "Passages":
        found = []
        for start, stop, heading in _cut(lines, prose):
            filled = [at for at in range(start, stop) if lines[at].strip()]
            if filled and not (len(filled) == 1 and lines[filled[0]] == heading):
                counts = Counter(terms("\n".join([heading, *lines[start:stop]])))
                found.append(Passage(filled[0] + 1, filled[-1] + 1, heading, counts))
        return cls(tuple(found))


def _cut(lines: Sequence[str], prose: bool) -> Iterator[tuple[int, int, str]]:
    start, size, heading, fenced = 0, 0, "", False
    for at, line in enumerate(lines):
        fenced ^= line.lstrip().startswith("```")
        underlined = line.strip() and at + 1 < len(lines) and _UNDERLINE.match(lines[at + 1])
        titled = prose and not fenced and (_HEADING.match(line) or underlined)
        if titled or size > _TOO_MUCH or (size > _ENOUGH and not fenced and not line.strip()):
            yield start, at, heading
            start, size = at, 0
        heading = line if titled else heading
        size += len(line) + 1
    yield start, len(lines), heading
