"""One repository's place in the cache, shared by every process on the machine."""

import shutil
import uuid
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from agents.types.workspace import Revision
from bot.diffs.git import TIMEOUT, GitError
from bot.diffs.locks import locked
from bot.diffs.mirror import FetchRequest, Mirror
from bot.diffs.source import GitUnreachable

MAX_PULLS = 500
"""Each leaves a ref and a pack, which slow git down. Starting afresh costs less than collecting garbage."""


class CachedRepo:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Beside the folder, so that it outlives the folder's deletion.
        self.lock = folder.with_name(f"{folder.name}.lock")

    def in_use(self) -> AbstractContextManager[None]:
        """Any number of reviews hold this at once. It only keeps the slot from being evicted."""
        return locked(self.lock, shared=True, wait=TIMEOUT)

    def revisions(self, wanted: FetchRequest) -> tuple[Mirror, dict[Revision, str]]:
        """Raises `GitError` for a damaged mirror, which is then retired."""
        mirror = self._fetched(wanted)
        with mirror.mark_stale_on_error():
            if not (revisions := mirror.revisions(wanted)):
                with locked(self.folder / "fetching", wait=TIMEOUT):
                    while not (revisions := mirror.revisions(wanted)):
                        mirror.deepen(wanted)
        return mirror, revisions

    def _fetched(self, wanted: FetchRequest) -> Mirror:
        """Shallow fetches into one repository must take turns, so a burst shares them.

        Each review leaves a note of what it wants, and whoever gets the lock fetches for all the notes. A review
        whose note was served that way has branch tips newer than its own arrival, and needs no fetch.
        """
        self.folder.mkdir(exist_ok=True)
        note = self.folder / f"{uuid.uuid4().hex}.new"
        served = note.with_suffix(".served")
        try:
            note.write_text(" ".join(wanted.refspecs), encoding="utf-8")
            note.rename(note.with_suffix(".wanted"))
            with locked(self.folder / "fetching", wait=TIMEOUT, unless=served.exists):
                if served.exists():
                    return Mirror(self.folder / served.read_text())
                mirror = self._mirror()
                with mirror.mark_stale_on_error():
                    self._fetch_for_all(mirror, wanted)
                return mirror
        finally:
            for path in self.folder.glob(f"{note.stem}.*"):
                path.unlink(missing_ok=True)

    def _mirror(self) -> Mirror:
        mirror = next((mirror for mirror in self._mirrors() if mirror.usable), None)
        if not mirror:
            mirror = Mirror(self.folder / f"{uuid.uuid4().hex}.git")
            mirror.create()
        return mirror

    def _mirrors(self) -> list[Mirror]:
        return [Mirror(folder) for folder in self.folder.glob("*.git")]

    def _fetch_for_all(self, mirror: Mirror, wanted: FetchRequest) -> None:
        notes: dict[Path, list[str]] = {}
        for note in self.folder.glob("*.wanted"):
            with suppress(FileNotFoundError):  # Its review gave up waiting.
                notes[note] = note.read_text("utf-8", "replace").split(" ")
        refspecs = {*wanted.refspecs, *(refspec for asked in notes.values() for refspec in asked)}
        try:
            mirror.fetch(wanted, refspecs)
        except (GitUnreachable, GitError):
            # One deleted branch fails the whole fetch, so each of these reviews now fetches for itself.
            for note in notes:
                note.unlink(missing_ok=True)
            if refspecs == set(wanted.refspecs):
                raise
            mirror.fetch(wanted, wanted.refspecs)
        else:
            for note in notes:
                with suppress(FileNotFoundError):
                    note.write_text(mirror.folder.name)
                    note.rename(note.with_suffix(".served"))

    @property
    def size(self) -> int:
        """As last measured."""
        try:
            return int((self.folder / "size").read_bytes())
        except (OSError, ValueError):
            return 0

    @property
    def last_used(self) -> float:
        try:
            return (self.folder / "size").stat().st_mtime
        except OSError:
            return 0

    def tidy(self) -> None:
        """The last review to leave deletes the retired mirrors and measures what is left."""
        for mirror in self._mirrors():
            if sum(1 for _ in mirror.folder.glob("refs/pull/*")) > MAX_PULLS:
                mirror.mark_stale()
        with suppress(OSError, GitError), locked(self.lock):
            size = 0
            for mirror in self._mirrors():
                if mirror.usable:
                    size += mirror.size()
                else:
                    shutil.rmtree(mirror.folder, ignore_errors=True)
            (self.folder / "size").write_text(str(size))

    def evict(self) -> bool:
        """False if a review is using it."""
        try:
            with locked(self.lock):
                shutil.rmtree(self.folder, ignore_errors=True)
        except TimeoutError:
            return False
        return True
