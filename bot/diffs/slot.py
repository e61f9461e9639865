"""One repository's place in the cache, shared by every process on the machine."""

import shutil
import uuid
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from agents.workspace import Revision
from bot.diffs.git import TIMEOUT, GitError
from bot.diffs.locks import locked
from bot.diffs.mirror import Mirror, Wanted
from bot.diffs.source import GitUnreachable

MAX_PULLS = 500
"""Each leaves a ref and a pack, which slow git down. Starting afresh costs less than collecting garbage."""


class Slot:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Beside the folder, so that it outlives the folder's deletion.
        self.lock = folder.with_name(f"{folder.name}.lock")

    def in_use(self) -> AbstractContextManager[None]:
        """Any number of reviews hold this at once. It only keeps the slot from being evicted."""
        return locked(self.lock, shared=True, wait=TIMEOUT)

    def fetch(self, wanted: Wanted) -> tuple[Mirror, dict[Revision, str]]:
        """Shallow fetches into one repository must take turns, so a burst shares them.

        Each review leaves a note of what it wants, and whoever gets the lock fetches for all the notes. A review
        whose note was served that way has branch tips newer than its own arrival, and needs no fetch.
        """
        self.folder.mkdir(exist_ok=True)
        name = uuid.uuid4().hex
        note = self.folder / f"{name}.new"
        note.write_text(" ".join(wanted.refspecs), encoding="utf-8")
        note = note.rename(note.with_suffix(".wanted"))
        try:
            with locked(self.folder / "fetching", wait=TIMEOUT):
                mirror = self._mirror()
                try:
                    if not note.with_suffix(f".{mirror.folder.stem}").exists():
                        self._fetch_for_all(mirror, wanted)
                    return mirror, mirror.revisions(wanted)
                except GitError:
                    mirror.retire()
                    raise
        finally:
            for path in self.folder.glob(f"{name}.*"):
                path.unlink(missing_ok=True)

    def _mirror(self) -> Mirror:
        mirror = next((mirror for mirror in self._mirrors() if mirror.usable), None)
        if not mirror:
            mirror = Mirror(self.folder / f"{uuid.uuid4().hex}.git")
            mirror.create()
        return mirror

    def _mirrors(self) -> list[Mirror]:
        return [Mirror(folder) for folder in self.folder.glob("*.git")]

    def _fetch_for_all(self, mirror: Mirror, wanted: Wanted) -> None:
        notes: dict[Path, list[str]] = {}
        for note in self.folder.glob("*.wanted"):
            with suppress(FileNotFoundError):  # Its review gave up waiting.
                notes[note] = note.read_text("utf-8", "replace").split(" ")
        refspecs = {*wanted.refspecs, *(refspec for asked in notes.values() for refspec in asked)}
        outcome = "failed"
        try:
            mirror.fetch(wanted, refspecs)
            outcome = mirror.folder.stem
        except (GitUnreachable, GitError):
            if refspecs == set(wanted.refspecs):
                raise
            mirror.fetch(wanted, wanted.refspecs)  # Another's deleted branch must not fail this review.
        finally:
            for note in notes:
                with suppress(FileNotFoundError):
                    note.rename(note.with_suffix(f".{outcome}"))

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
                mirror.retire()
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
