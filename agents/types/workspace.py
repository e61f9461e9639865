"""Read-only access to the code around a change."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from agents.types.change import Side

Revision = Literal["head", "base", "default"]
"""`base` is the merge base. `default` is the default branch, the only place that rules come from."""


@dataclass(frozen=True, slots=True)
class SearchMatch:
    path: str
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Consecutive lines of one file, shown to a model so that it can cite them."""

    path: str
    line: int
    text: str
    at: Revision = "head"


class WorkspaceError(Exception):
    """The code is there but could not be read."""


class Workspace(Protocol):
    """Safe to share between threads. Text is split into lines at line feeds only, as git does."""

    @property
    def whole(self) -> bool:
        """False when there is only a diff: then no file can be read, except those that the diff shows in full."""

    def read(self, path: str, at: Revision = "head") -> str | None:
        """The file's text, or None if it is absent, binary or too large."""

    def read_many(self, paths: Iterable[str], at: Revision = "head") -> Mapping[str, str]:
        """Those of the files that `read` would return, in one go."""

    def files(self, at: Revision = "head") -> Mapping[str, str]:
        """The id of every regular file's content, by path."""

    def search(self, words: Iterable[str], *, limit: int = 200) -> list[SearchMatch]:
        """Lines at the head that hold any of these literal strings."""


def revision_of(side: Side) -> Revision:
    return "head" if side == "right" else "base"
