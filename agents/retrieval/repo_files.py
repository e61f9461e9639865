"""The readable files at the head of a change, and a cache of what was parsed from them."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cache, cached_property
from typing import Protocol, TypeVar

from agents.files.kinds import DATA, DOCUMENTS, explains_code, family_of, nearest_first
from agents.retrieval import names
from agents.retrieval.names import Vocabulary
from agents.retrieval.outline import Outline
from agents.retrieval.passages import Passages, words
from agents.types.workspace import Workspace


class ParsedFile(Protocol):
    @property
    def size(self) -> int:
        """Roughly the bytes that it keeps alive."""


E = TypeVar("E", bound=ParsedFile)
_OVERHEAD = 400


class ParseCache:
    """One for a process, safe to share between threads. The entries unused for longest go first."""

    def __init__(self, max_bytes: int = 96_000_000) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[tuple[type, Hashable], ParsedFile] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    def get(self, kind: type[E], key: Hashable) -> E | None:
        with self._lock:
            entry = self._entries.get((kind, key))
            if not isinstance(entry, kind):
                return None
            self._entries.move_to_end((kind, key))
            return entry

    def put(self, key: Hashable, entry: E) -> E:
        with self._lock:
            if (type(entry), key) not in self._entries:
                self._entries[type(entry), key] = entry
                self.size += entry.size + _OVERHEAD
            while self.size > self._max_bytes:
                self.size -= self._entries.popitem(last=False)[1].size + _OVERHEAD
        return entry


_MAX_FILES = {DOCUMENTS: 500, DATA: 300}
_MAX_CODE_FILES = 6_000
_LARGEST = 400_000
"""Characters. A larger file is data or a build product, whatever its name."""
_AT_ONCE = 500


class RepoFiles:
    """Retrieval reads only through here, which is what keeps ignored files out."""

    def __init__(
        self, workspace: Workspace, readable: Callable[[str], bool], index: ParseCache, raw: Workspace
    ) -> None:
        self.workspace = workspace
        self._raw = raw
        self.readable = cache(readable)
        self.index = index
        self._texts: dict[str, str] = {}
        self._vocabularies: dict[str, Vocabulary] = {}
        self._lock = threading.Lock()

    @cached_property
    def blobs(self) -> dict[str, str]:
        return dict(self.workspace.files())

    @cached_property
    def families(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.blobs):
            if (family := family_of(path)) and (family != DOCUMENTS or explains_code(path)):
                found[family].append(path)
        return dict(found)

    def scope(self, family: str, around: Collection[str]) -> list[str]:
        """A family's files or, where there are too many to index in time, those nearest to `around`."""
        paths, most = self.families.get(family, []), _MAX_FILES.get(family, _MAX_CODE_FILES)
        paths = list(filter(self.readable, paths))
        return paths if len(paths) <= most else nearest_first(paths, around)[:most]

    def load(self, paths: Iterable[str]) -> None:
        """Reads in one go what `text` is about to be asked for."""
        self._texts.update(self._read([path for path in paths if path not in self._texts], self.workspace))

    def text(self, path: str) -> str:
        """Empty for a file that is absent, ignored, binary or too large."""
        self.load([path])
        return self._texts[path]

    def text_before(self, path: str) -> str:
        text = self.workspace.read(path, "base") if self.readable(path) else None
        return text if text and len(text) <= _LARGEST else ""

    def lines(self, path: str) -> list[str]:
        return split(self.text(path))

    def outline(self, path: str) -> Outline:
        key = self._key(path)
        return self.index.get(Outline, key) or self.index.put(key, Outline.of(path, self.text(path)))

    def passages(self, path: str) -> Passages:
        key, prose = self._key(path), family_of(path) == DOCUMENTS
        return self.index.get(Passages, key) or self.index.put(key, Passages.of(self.lines(path), prose=prose))

    def mentioning(self, wanted_words: Iterable[str], paths: Sequence[str]) -> dict[str, list[str]]:
        """For each word that some of these files hold, which do. A document's words are search terms."""
        return self._holders(wanted_words, paths, lambda vocabulary: vocabulary.mentioned)

    def declaring(self, wanted_words: Iterable[str], paths: Sequence[str]) -> dict[str, list[str]]:
        return self._holders(wanted_words, paths, lambda vocabulary: vocabulary.declared)

    def _holders(
        self, wanted_words: Iterable[str], paths: Sequence[str], part: Callable[[Vocabulary], Iterable[int]]
    ) -> dict[str, list[str]]:
        by_hash = {hash(word): word for word in wanted_words}
        if not by_hash:
            return {}
        self._learn(paths)
        wanted, found = set(by_hash), defaultdict(list)
        for path in paths:
            for held in wanted.intersection(part(self._vocabularies[path])):
                found[by_hash[held]].append(path)
        return dict(sorted(found.items()))

    def _learn(self, paths: Sequence[str]) -> None:
        with self._lock:  # batches start together, and would otherwise each index the same files
            new = []
            for path in paths:
                if known := self._vocabularies.get(path) or self.index.get(Vocabulary, self._key(path)):
                    self._vocabularies[path] = known
                else:
                    new.append(path)
            for at in range(0, len(new), _AT_ONCE):
                for path, text in self._read(new[at : at + _AT_ONCE], self._raw).items():
                    self._vocabularies[path] = self.index.put(self._key(path), _vocabulary(path, text))

    def _read(self, paths: Sequence[str], workspace: Workspace) -> dict[str, str]:
        wanted = [path for path in paths if path in self.blobs and self.readable(path)]
        found = workspace.read_many(wanted) if wanted else {}
        texts = {path: found.get(path, "") for path in paths}
        return {path: text if len(text) <= _LARGEST else "" for path, text in texts.items()}

    def _key(self, path: str) -> tuple[str, str] | None:
        """The suffix decides how content is parsed. Files that cannot be read share one empty entry."""
        return (self.blobs[path], path.rpartition(".")[2]) if path in self.blobs and self.readable(path) else None


def split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _vocabulary(path: str, text: str) -> Vocabulary:
    family = family_of(path)
    if family == DOCUMENTS:
        return Vocabulary.of(words(text))
    return Vocabulary.of(names.mentioned(text), () if family == DATA else names.declared(text, family))
