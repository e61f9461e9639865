"""Pull requests' code, from shallow bare repositories that are kept between reviews."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from bot.diffs.commits import read_source
from bot.diffs.git import GitError
from bot.diffs.limits import MB
from bot.diffs.mirror import FetchRequest
from bot.diffs.repository import GitWorkspace
from bot.diffs.slot import CachedRepo
from bot.diffs.source import ChangeSource, GitUnreachable

_SUFFIX = ".repository"


class GitCache:
    """Safe to share between threads, and its folder between processes. Any of it can be deleted when idle."""

    def __init__(self, folder: Path, max_mb: int) -> None:
        self._folder = folder.absolute()
        self._max_bytes = max_mb * MB

    @contextmanager
    def open(
        self, key: str, url: str, token: str | None, *, number: int, head: str, base_ref: str, default_branch: str
    ) -> Iterator[ChangeSource]:
        """The workspace can be read until the block ends. Raises `GitUnreachable`, on entering only."""
        wanted = FetchRequest(url, token, number, head, base_ref, default_branch)
        slot = CachedRepo(self._folder / (quote(key, safe="") + _SUFFIX))
        with ExitStack() as stack:
            stack.callback(self._trim, slot)
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(slot.in_use())
                source = _read_healing(slot, wanted)
            except (GitError, OSError) as error:
                raise GitUnreachable(str(error)) from error
            yield source

    def forget(self, prefix: str) -> None:
        """Deletes the repositories whose keys start so, in use or not. `12` covers `12/7` and not `123/7`."""
        starts = re.compile(re.escape(prefix) + (r"(?![^\W_])" if prefix[-1:].isalnum() else ""))
        for slot in self._slots():
            if starts.match(unquote(slot.folder.stem)):
                shutil.rmtree(slot.folder, ignore_errors=True)
                slot.lock.unlink(missing_ok=True)

    def _slots(self) -> list[CachedRepo]:
        return [CachedRepo(folder) for folder in self._folder.glob(f"*{_SUFFIX}")]

    def _trim(self, used: CachedRepo) -> None:
        """Evicts the least recently used, down to the cap. A fault here must not cost a finished review."""
        with suppress(OSError):
            used.tidy()
            sizes = {slot: slot.size for slot in self._slots()}
            excess = sum(sizes.values()) - self._max_bytes
            for slot in sorted(sizes, key=lambda slot: slot.last_used):
                if excess > 0 and slot.evict():
                    excess -= sizes[slot]


def _read_healing(slot: CachedRepo, wanted: FetchRequest) -> ChangeSource:
    """An error retires the mirror, so the second try has a new one."""
    with suppress(GitError):
        return _read(slot, wanted)
    return _read(slot, wanted)


def _read(slot: CachedRepo, wanted: FetchRequest) -> ChangeSource:
    mirror, revisions = slot.revisions(wanted)
    with mirror.mark_stale_on_error():
        return read_source(GitWorkspace(mirror.git, revisions, guard=mirror.mark_stale_on_error))
