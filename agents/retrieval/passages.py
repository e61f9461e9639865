"""Splits text into passages and search terms, and ranks passages with BM25."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

_HEADING = re.compile(r"(?:#{1,6}|={1,6}) \S")
_UNDERLINE = re.compile(r"([=~^-])\1{2,}\s*$")
_TARGET_CHARACTERS, _MAX_CHARACTERS = 500, 1200
"""A passage ends at the first blank line after the target, or at any line after the maximum."""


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
    """Includes the terms of its heading."""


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
            non_blank = [at for at in range(start, stop) if lines[at].strip()]
            if non_blank and not (len(non_blank) == 1 and lines[non_blank[0]] == heading):
                counts = Counter(terms("\n".join([heading, *lines[start:stop]])))
                found.append(Passage(non_blank[0] + 1, non_blank[-1] + 1, heading, counts))
        return cls(tuple(found))


def _cut(lines: Sequence[str], prose: bool) -> Iterator[tuple[int, int, str]]:
    start, size, heading, fenced = 0, 0, "", False
    for at, line in enumerate(lines):
        fenced ^= line.lstrip().startswith("```")
        underlined = line.strip() and at + 1 < len(lines) and _UNDERLINE.match(lines[at + 1])
        titled = prose and not fenced and (_HEADING.match(line) or underlined)
        if titled or size > _MAX_CHARACTERS or (size > _TARGET_CHARACTERS and not fenced and not line.strip()):
            yield start, at, heading
            start, size = at, 0
        heading = line if titled else heading
        size += len(line) + 1
    yield start, len(lines), heading


_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
_CHINESE = re.compile(f"[{_IDEOGRAPHS}]+")
_RUN = re.compile(r"[^\W_]+(?:[ _-][^\W_]+)*")
_WORD = re.compile(rf"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z{_IDEOGRAPHS}]+")
_STOP_WORDS = """a an and are as at be by can do does for from has have how if in is it its not of on or that the then
    this to was we what when which will with you your class const def else err false func function get import let new
    nil none null private public return self set static str string true var void"""
_STOP = frozenset(_STOP_WORDS.split())
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_K1, _B = 1.2, 0.75


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    word = word.lower()
    return "" if word in _STOP or len(word) < 2 else _ENDING.sub("", word)


def words(text: str) -> set[str]:
    return {*map(_stem, set(_WORD.findall(text))), *_character_pairs(text)} - {""}


def terms(text: str) -> list[str]:
    """Returns word stems and adjacent pairs, so that `retryLimit`, `RETRY_LIMIT` and "retry limits" all match."""
    found = _character_pairs(text)
    for run in _RUN.findall(text):
        stems = list(map(_stem, _WORD.findall(run)))
        found += filter(None, stems)
        found += [f"{first} {second}" for first, second in pairwise(stems) if first and second]
    return found


def _character_pairs(text: str) -> list[str]:
    """Splits Chinese into pairs of characters: it has no spaces, and most words are two characters long."""
    runs = [] if text.isascii() else _CHINESE.findall(text)
    return [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]


def is_phrase(term: str) -> bool:
    return " " in term or _CHINESE.match(term) is not None


def spelled_out(text: str) -> str:
    """`fetchUserById(x)` as "fetch user by id x", for a model that was trained on prose."""
    return " ".join([*_WORD.findall(text), *_CHINESE.findall(text)]).lower()


def idf(containing: int, total: int) -> float:
    """Inverse document frequency: higher for a term that fewer texts contain."""
    return math.log(1 + (total - containing + 0.5) / (containing + 0.5))


def bm25(query: Collection[str], texts: Sequence[Counter[str]]) -> list[float]:
    wanted = set(query)
    shared = [sorted(wanted.intersection(text)) for text in texts]
    containing = Counter(term for each in shared for term in each)
    average = sum(text.total() for text in texts) / max(1, len(texts)) or 1

    def score(text: Counter[str], found: list[str]) -> float:
        damping = _K1 * (1 - _B + _B * text.total() / average)
        return sum(idf(containing[t], len(texts)) * text[t] * (_K1 + 1) / (text[t] + damping) for t in found)

    return list(map(score, texts, shared))


def best_first(query: str, texts: Sequence[str]) -> list[int]:
    """Returns the positions of the texts that share a term with the query, best first. Ties keep their order."""
    scores = bm25(terms(query), [Counter(terms(text)) for text in texts])
    return sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])
