"""What has been worked out about files, kept by their content so that a push costs only its new ones."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Protocol, TypeVar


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
