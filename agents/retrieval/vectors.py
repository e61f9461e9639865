"""Passages of the repository's documents that mean what a query means, whatever their words."""

import math
import operator
import statistics
import threading
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from agents.files.kinds import DOCUMENTS, nearest_first
from agents.llm.model import Model, ModelError
from agents.retrieval.passages import LineRange
from agents.retrieval.repo_files import RepoFiles

_MAX_DOCUMENTS, _MAX_PASSAGES = 100, 600
_LONGEST = 1_000
_UNRELATED = ("The soup needs more salt.", "Rain is expected on the coast.", "She plays the cello on Sundays.")
_STANDS_OUT = 0.3
"""How far a passage must be along the way from an unrelated text's similarity to a perfect match.

Models differ widely in what they give unrelated texts, so no fixed similarity would suit them all.
"""


@dataclass(frozen=True, slots=True)
class Embedded:
    vectors: tuple["array[float]", ...]
    """One for each passage of a document, of length 1."""

    @property
    def size(self) -> int:
        return sum(80 + 4 * len(vector) for vector in self.vectors)


class Vectors:
    def __init__(self, repo_files: RepoFiles, model: Model | None) -> None:
        self._shelf = repo_files
        self._model = model if model and model.embedding_model else None
        self._lock = threading.Lock()

    def search(self, query: str, around: Collection[str] = ()) -> list[LineRange]:
        """Best first. After one failure the review goes on without vectors, and does not wait for another."""
        model = self._model
        if model is None or not query.strip():
            return []
        try:
            with self._lock:
                passages = self._passages(model, around) if self._model else {}
            if not passages:
                return []
            asked, *unrelated = _embed(model, [query, *_UNRELATED])
        except ModelError:
            self._model = None
            return []
        floor = statistics.mean(_dot(asked, vector) for vector in unrelated)
        scores = {span: _dot(asked, vector) for span, vector in passages.items()}
        close = [span for span, score in scores.items() if score >= floor + _STANDS_OUT * (1 - floor)]
        return sorted(close, key=lambda span: -scores[span])

    def _passages(self, model: Model, around: Collection[str]) -> dict[LineRange, "array[float]"]:
        repo_files, documents = self._shelf, self._documents(around)
        keys = {path: (model.embedding_model, repo_files.blobs[path]) for path in documents}
        known = {path: repo_files.index.get(Embedded, key) for path, key in keys.items()}
        texts = [text for path, spans in documents.items() if not known[path] for text in self._texts(path, spans)]
        fresh = iter(_embed(model, texts))
        found: dict[LineRange, array[float]] = {}
        for path, spans in documents.items():
            embedded = known[path] or repo_files.index.put(keys[path], Embedded(tuple(next(fresh) for _ in spans)))
            found.update(zip(spans, embedded.vectors, strict=True))
        return found

    def _documents(self, around: Collection[str]) -> dict[str, list[LineRange]]:
        paths = nearest_first(self._shelf.scope(DOCUMENTS, around), around)[:_MAX_DOCUMENTS]
        self._shelf.load(paths)
        found, room = {}, _MAX_PASSAGES
        for path in paths:
            passages = self._shelf.passages(path).all
            if len(passages) <= room:
                found[path] = [LineRange(path, passage.start, passage.end) for passage in passages]
                room -= len(passages)
        return found

    def _texts(self, path: str, spans: Sequence[LineRange]) -> list[str]:
        lines = self._shelf.lines(path)
        return ["\n".join(lines[span.start - 1 : span.end]) for span in spans]


def _embed(model: Model, texts: Sequence[str]) -> list["array[float]"]:
    found = []
    for vector in model.embed([text[:_LONGEST] for text in texts]):
        length = math.hypot(*vector) or 1
        found.append(array("f", [value / length for value in vector]))
    return found


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    return float(sum(map(operator.mul, first, second)))
