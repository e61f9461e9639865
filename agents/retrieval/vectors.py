"""Finds passages of the repository's documents that are close in meaning to a query, by their embeddings."""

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
_MAX_EMBEDDED_CHARACTERS = 1_000
_UNRELATED = ("The soup needs more salt.", "Rain is expected on the coast.", "She plays the cello on Sundays.")
_MIN_RELATIVE_SIMILARITY = 0.3
"""On a scale where the unrelated texts score 0 and a perfect match scores 1.

Models give unrelated texts very different similarities, so no absolute threshold suits them all.
"""


@dataclass(frozen=True, slots=True)
class Embeddings:
    vectors: tuple["array[float]", ...]
    """A unit vector for each passage of a document."""

    @property
    def size(self) -> int:
        return sum(80 + 4 * len(vector) for vector in self.vectors)


class VectorSearch:
    """Searches the repository's documents by embedding."""

    def __init__(self, repo_files: RepoFiles, model: Model | None) -> None:
        self._repo_files = repo_files
        self._model = model if model and model.embedding_model else None
        self._lock = threading.Lock()

    def search(self, query: str, around: Collection[str] = ()) -> list[LineRange]:
        """Returns similar passages, best first. After a model error, it returns nothing for the rest of the review."""
        model = self._model
        if model is None or not query.strip():
            return []
        try:
            with self._lock:
                passages = self._passages(model, around) if self._model else {}
            if not passages:
                return []
            query_vector, *unrelated = _embed(model, [query, *_UNRELATED])
        except ModelError:
            self._model = None
            return []
        baseline = statistics.mean(_dot(query_vector, vector) for vector in unrelated)
        scores = {span: _dot(query_vector, vector) for span, vector in passages.items()}
        close = [
            span for span, score in scores.items() if score >= baseline + _MIN_RELATIVE_SIMILARITY * (1 - baseline)
        ]
        return sorted(close, key=lambda span: -scores[span])

    def _passages(self, model: Model, around: Collection[str]) -> dict[LineRange, "array[float]"]:
        repo_files, documents = self._repo_files, self._documents(around)
        keys = {path: (model.embedding_model, repo_files.blobs[path]) for path in documents}
        known = {path: repo_files.parse_cache.get(Embeddings, key) for path, key in keys.items()}
        texts = [text for path, spans in documents.items() if not known[path] for text in self._texts(path, spans)]
        fresh = iter(_embed(model, texts))
        found: dict[LineRange, array[float]] = {}
        for path, spans in documents.items():
            embedded = known[path] or repo_files.parse_cache.put(
                keys[path], Embeddings(tuple(next(fresh) for _ in spans))
            )
            found.update(zip(spans, embedded.vectors, strict=True))
        return found

    def _documents(self, around: Collection[str]) -> dict[str, list[LineRange]]:
        paths = nearest_first(self._repo_files.scope(DOCUMENTS, around), around)[:_MAX_DOCUMENTS]
        self._repo_files.load(paths)
        found, room = {}, _MAX_PASSAGES
        for path in paths:
            passages = self._repo_files.passages(path).all
            if len(passages) <= room:
                found[path] = [LineRange(path, passage.start, passage.end) for passage in passages]
                room -= len(passages)
        return found

    def _texts(self, path: str, spans: Sequence[LineRange]) -> list[str]:
        lines = self._repo_files.lines(path)
        return ["\n".join(lines[span.start - 1 : span.end]) for span in spans]


def _embed(model: Model, texts: Sequence[str]) -> list["array[float]"]:
    found = []
    for vector in model.embed([text[:_MAX_EMBEDDED_CHARACTERS] for text in texts]):
        length = math.hypot(*vector) or 1
        found.append(array("f", [value / length for value in vector]))
    return found


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    return float(sum(map(operator.mul, first, second)))
