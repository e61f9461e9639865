"""Text as search terms, and BM25 over them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise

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
    """Words and pairs of neighbours, so that `retryLimit`, `RETRY_LIMIT` and "retry limits" all meet."""
    found = _character_pairs(text)
    for run in _RUN.findall(text):
        stems = list(map(_stem, _WORD.findall(run)))
        found += filter(None, stems)
        found += [f"{first} {second}" for first, second in pairwise(stems) if first and second]
    return found


def _character_pairs(text: str) -> list[str]:
    """Chinese has no spaces, and most of its words are two characters long."""
    runs = [] if text.isascii() else _CHINESE.findall(text)
    return [run[at : at + 2] for run in runs for at in range(max(1, len(run) - 1))]


def is_phrase(term: str) -> bool:
    return " " in term or _CHINESE.match(term) is not None


def spelled_out(text: str) -> str:
    """`fetchUserById(x)` as "fetch user by id x", for a model that was trained on prose."""
    return " ".join([*_WORD.findall(text), *_CHINESE.findall(text)]).lower()


def rarity(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


def bm25(query: Collection[str], texts: Sequence[Counter[str]]) -> list[float]:
    wanted = set(query)
    shared = [sorted(wanted.intersection(text)) for text in texts]
    holders = Counter(term for each in shared for term in each)
    average = sum(text.total() for text in texts) / max(1, len(texts)) or 1

    def score(text: Counter[str], found: list[str]) -> float:
        damping = _K1 * (1 - _B + _B * text.total() / average)
        return sum(rarity(holders[t], len(texts)) * text[t] * (_K1 + 1) / (text[t] + damping) for t in found)

    return list(map(score, texts, shared))


def best_first(query: str, texts: Sequence[str]) -> list[int]:
    """The positions of the texts that share a term with the query. Equals keep their order."""
    scores = bm25(terms(query), [Counter(terms(text)) for text in texts])
    return sorted((at for at, score in enumerate(scores) if score), key=lambda at: -scores[at])
