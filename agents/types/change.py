"""What a pull request changes, however its diff was obtained."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from agents.types.message import Message

Side = Literal["left", "right"]
Status = Literal["added", "modified", "deleted", "renamed", "copied"]
ContentKind = Literal["text", "media", "binary", "symlink", "submodule", "lfs"]
"""`media` is a picture, font or recording whose bytes were seen. `binary` is any other content that is not text."""
FileOrigin = Literal["generated", "vendored"]


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Line:
    sign: Literal["+", "-", " "]
    old: int | None
    new: int | None
    text: str
    """Without the line feed. A carriage return before it stays."""

    def number(self, side: Side) -> int | None:
        return self.new if side == "right" else self.old


@dataclass(frozen=True, slots=True)
class Hunk:
    lines: tuple[Line, ...]
    heading: str = ""

    @property
    def old_start(self) -> int:
        """The number of its first line in the old file, or 0 if it shows none."""
        return next((line.old for line in self.lines if line.old is not None), 0)


@dataclass(frozen=True)
class FileChange:
    path: str
    """The name at the head or, for a deleted file, its last name."""
    status: Status = "modified"
    hunks: tuple[Hunk, ...] = ()
    kind: ContentKind = "text"
    old_path: str | None = None
    """Set for renames and copies only."""
    old_mode: str | None = None
    new_mode: str | None = None
    blob: str | None = None
    """The id of the new content, where it is known."""
    executable_binary: bool = False
    mark: FileOrigin | None = None
    """What the default branch says of this path. Nothing in the change itself can set it."""
    old_mark: FileOrigin | None = None
    """The same for `old_path`."""
    linked_config: bool = False
    """The default branch's config file is a symlink to this one."""
    outputs: tuple[Hunk, ...] = ()
    """The change to a notebook's outputs. It is scanned for secrets, and never shown to a model."""
    converted_for_display: bool = False
    """The hunks show a readable form (a notebook's cells, decoded UTF-16), so no comment can go on their lines."""
    unreadable: Message | None = None
    """Why the content of this change could not be read."""
    free_of_secrets: bool = False
    """Although it is `unreadable`, its new content was scanned, and has no secret."""
    hunk_positions: tuple[str, ...] | None = None
    """What tells each hunk from identical code elsewhere. Empty if there is none, None without the old file."""

    @property
    def base_path(self) -> str:
        return self.old_path or self.path

    @property
    def names(self) -> tuple[str, ...]:
        """Every path that the change touches: both names of a rename."""
        return (self.path, self.base_path) if self.status == "renamed" else (self.path,)

    def lines(self) -> Iterator[Line]:
        return (line for hunk in self.hunks for line in hunk.lines)

    @cached_property
    def added(self) -> frozenset[int]:
        return frozenset(line.new for line in self.lines() if line.sign == "+" and line.new)

    @cached_property
    def removed(self) -> frozenset[int]:
        return frozenset(line.old for line in self.lines() if line.sign == "-" and line.old)

    @cached_property
    def fingerprint(self) -> str:
        """Identifies the change by content and place. Given `hunk_positions`, a clean rebase keeps it.

        It is stored with approvals and cached reviews, so it must stay the same from release to release.
        """
        hunks = [(hunk.heading, [line.sign + line.text for line in hunk.lines]) for hunk in self.hunks]
        opaque = self.converted_for_display or not self.hunks
        content = self.path, self.old_path, self.status, self.old_mode, self.new_mode, hunks, opaque and self.blob
        starts = [hunk.old_start for hunk in self.hunks if hunk.old_start]
        return digest(*content, *(starts if self.hunk_positions is None else self.hunk_positions))


@dataclass(frozen=True)
class Issue:
    """An issue of the same repository that the pull request closes."""

    number: int
    title: str
    body: str


@dataclass(frozen=True)
class EarlierVersion:
    """A file as one of the change's commits had it, before a later one changed or deleted it."""

    commit: str
    path: str
    text: str


@dataclass(frozen=True)
class Change:
    files: tuple[FileChange, ...]
    title: str = ""
    description: str = ""
    from_fork: bool = False
    sole_author: str | None = None
    """The login that opened the pull request and made all of its commits. Looked up only for listed bots."""
    issues: tuple[Issue, ...] = ()
    incomplete: Message | None = None
    """Why `files` may not be all of them."""
    head: str = ""
    """The commit. It stands in for the content in the fingerprint when some of that could not be read."""
    on_default: str = ""
    """A commit of the default branch that the change brings in. If set, `files` has only what goes beyond it."""
    earlier_versions: Callable[[], Iterable[EarlierVersion]] = field(default=tuple, compare=False, repr=False)
    """Reads them, oldest first. It works as long as the workspace does, and can raise `WorkspaceError`."""

    @cached_property
    def by_path(self) -> dict[str, FileChange]:
        return {file.path: file for file in self.files}

    @cached_property
    def fingerprint(self) -> str:
        unseen = self.incomplete or any(file.unreadable for file in self.files)
        return digest(sorted(file.fingerprint for file in self.files), self.head if unseen else self.on_default)
