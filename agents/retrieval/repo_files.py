"""The readable files at the head of a change, and a cache of what was parsed from them."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Protocol, TypeVar

from cachetools import LRUCache

from agents.files.kinds import DATA, DOCUMENTS, explains_code, family_of, nearest_first, vendored_folder
from agents.retrieval import names
from agents.retrieval.names import Vocabulary
from agents.retrieval.outline import Outline
from agents.retrieval.passages import Passages, words
from agents.types.workspace import Workspace


class ParsedFile(Protocol):
    @property
    def size(self) -> int:
        """Its approximate size in memory, in bytes."""


E = TypeVar("E", bound=ParsedFile)
_ENTRY_OVERHEAD = 400


class ParseCache:
    """An LRU cache keyed by file content, so that a push parses only new files. Safe to share between threads."""

    def __init__(self, max_bytes: int = 96_000_000) -> None:
        self._entries: LRUCache[tuple[type, Hashable], ParsedFile] = LRUCache(
            max_bytes, getsizeof=lambda entry: entry.size + _ENTRY_OVERHEAD
        )
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return int(self._entries.currsize)

    def get(self, kind: type[E], key: Hashable) -> E | None:
        with self._lock:
            entry = self._entries.get((kind, key))
        return entry if isinstance(entry, kind) else None

    def put(self, key: Hashable, entry: E) -> E:
        with self._lock, suppress(ValueError):  # an entry larger than the whole cache is not kept
            self._entries[type(entry), key] = entry
        return entry


_MAX_FILES = {DOCUMENTS: 500, DATA: 300}
_MAX_CODE_FILES = 6_000
_MAX_FILE_CHARACTERS = 400_000
"""A larger file is data or build output, whatever its name."""
_READ_BATCH = 500


class RepoFiles:
    """Reads and parses files for retrieval, and keeps ignored files out."""

    def __init__(
        self, workspace: Workspace, readable: Callable[[str], bool], parse_cache: ParseCache, raw: Workspace
    ) -> None:
        self.workspace = workspace
        self._raw = raw
        self.readable = cache(readable)
        self.parse_cache = parse_cache
        self._texts: dict[str, str] = {}
        self._vocabularies: dict[str, Vocabulary] = {}
        self._lock = threading.Lock()

    @cached_property
    def blobs(self) -> dict[str, str]:
        return dict(self.workspace.files())

    @cached_property
    def _vendored(self) -> set[str]:
        return set(filter(vendored_folder, self.blobs))

    @cached_property
    def families(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.blobs):
            if (family := family_of(path)) and (family != DOCUMENTS or explains_code(path)):
                found[family].append(path)
        return dict(found)

    def scope(self, family: str, around: Collection[str], *, vendored: bool = False) -> list[str]:
        """Returns the files of a language family: the repository's own, or else the vendored ones.

        If there are too many, returns those nearest to `around`.
        """
        paths, limit = self.families.get(family, []), _MAX_FILES.get(family, _MAX_CODE_FILES)
        paths = [path for path in paths if (path in self._vendored) == vendored and self.readable(path)]
        return paths if len(paths) <= limit else nearest_first(paths, around)[:limit]

    def load(self, paths: Iterable[str]) -> None:
        """Reads several files in one batch, ahead of calls to `text`."""
        self._texts.update(self._read([path for path in paths if path not in self._texts], self.workspace))

    def text(self, path: str) -> str:
        """Empty for a file that is absent, ignored, binary or too large."""
        self.load([path])
        return self._texts[path]

    def text_before(self, path: str) -> str:
        text = self.workspace.read(path, "base") if self.readable(path) else None
        return text if text and len(text) <= _MAX_FILE_CHARACTERS else ""

    def lines(self, path: str) -> list[str]:
        return split_lines(self.text(path))

    def outline(self, path: str) -> Outline:
        key = self._key(path)
        return self.parse_cache.get(Outline, key) or self.parse_cache.put(key, Outline.of(path, self.text(path)))

    def passages(self, path: str) -> Passages:
        key, prose = self._key(path), family_of(path) == DOCUMENTS
        return self.parse_cache.get(Passages, key) or self.parse_cache.put(
            key, Passages.of(self.lines(path), prose=prose)
        )

    def mentioning(self, wanted_words: Iterable[str], paths: Sequence[str]) -> dict[str, list[str]]:
        """Maps each word to the files among `paths` that contain it. Documents are matched by search term."""
        return self._files_by_word(wanted_words, paths, lambda vocabulary: vocabulary.mentioned)

    def declaring(self, wanted_words: Iterable[str], paths: Sequence[str]) -> dict[str, list[str]]:
        """Maps each name to the files among `paths` that seem to define it."""
        return self._files_by_word(wanted_words, paths, lambda vocabulary: vocabulary.declared)

    def _files_by_word(
        self, wanted_words: Iterable[str], paths: Sequence[str], part: Callable[[Vocabulary], Iterable[int]]
    ) -> dict[str, list[str]]:
        by_hash = {hash(word): word for word in wanted_words}
        if not by_hash:
            return {}
        self._load_vocabularies(paths)
        wanted, found = set(by_hash), defaultdict(list)
        for path in paths:
            for shared in wanted.intersection(part(self._vocabularies[path])):
                found[by_hash[shared]].append(path)
        return dict(sorted(found.items()))

    def _load_vocabularies(self, paths: Sequence[str]) -> None:
        with self._lock:  # batches start together, and would otherwise each scan the same files
            new = []
            for path in paths:
                if known := self._vocabularies.get(path) or self.parse_cache.get(Vocabulary, self._key(path)):
                    self._vocabularies[path] = known
                else:
                    new.append(path)
            for at in range(0, len(new), _READ_BATCH):
                for path, text in self._read(new[at : at + _READ_BATCH], self._raw).items():
                    self._vocabularies[path] = self.parse_cache.put(self._key(path), _vocabulary(path, text))

    def _read(self, paths: Sequence[str], workspace: Workspace) -> dict[str, str]:
        wanted = [path for path in paths if path in self.blobs and self.readable(path)]
        found = workspace.read_many(wanted) if wanted else {}
        texts = {path: found.get(path, "") for path in paths}
        return {path: text if len(text) <= _MAX_FILE_CHARACTERS else "" for path, text in texts.items()}

    def _key(self, path: str) -> tuple[str, str] | None:
        """Returns a file's cache key: its blob, and the suffix that picks its parser. Unreadable files share None."""
        return (self.blobs[path], path.rpartition(".")[2]) if path in self.blobs and self.readable(path) else None


def split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _vocabulary(path: str, text: str) -> Vocabulary:
    family = family_of(path)
    if family == DOCUMENTS:
        return Vocabulary.of(words(text))
    return Vocabulary.of(names.mentioned(text), () if family == DATA else names.declared(text, family))
