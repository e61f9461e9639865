"""Trees and blobs, read in bulk."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

from bot.diffs.git import Git, GitError
from bot.diffs.limits import MAX_FILE_BYTES, MB

SYMLINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"
_TREE_ENTRY = re.compile(r"(\d+) \w+ (\w+)\t([^\0]+)\0")


class TreeEntry(NamedTuple):
    mode: str
    id: str

    @property
    def regular(self) -> bool:
        return self.mode not in (SYMLINK, SUBMODULE)


@dataclass(frozen=True, slots=True)
class Blob:
    data: bytes
    whole: bool = True
    """False for a file past the limit, of which `data` is only the start."""


def path_text(name: bytes) -> str:
    r"""Bytes that are not UTF-8 are spelled `\xe9`. A name that is itself spelled so is kept apart from those."""
    if b"\\x" in name:
        name = re.sub(rb"\\(?=x(5c|[89a-f][0-9a-f]))", rb"\\x5c", name)
    return name.decode(errors="backslashreplace")


def read_tree(git: Git, revision: str) -> dict[str, TreeEntry]:
    listing = path_text(git.run("ls-tree", "-r", "-z", "--full-tree", revision))
    return {path: TreeEntry(mode, object_id) for mode, object_id, path in _TREE_ENTRY.findall(listing)}


def read_blobs(git: Git, ids: Iterable[str]) -> Iterator[tuple[str, Blob]]:
    """One at a time, so that the caller decides what is worth keeping in memory."""
    wanted = list(dict.fromkeys(ids))
    if not wanted:
        return
    with git.stream("cat-file", "--batch", stdin="\n".join([*wanted, ""]).encode()) as output:
        for object_id in wanted:
            header = output.readline().split()
            if len(header) != 3:
                raise GitError(f"the object {object_id} is missing or damaged", status=1)
            yield object_id, _read_blob(output, int(header[2]))


def _read_blob(output: IO[bytes], size: int) -> Blob:
    data = output.read(size if size <= MAX_FILE_BYTES else MB)
    left = size - len(data) + 1
    while left:
        if not (skipped := len(output.read(min(left, MB)))):
            raise GitError("an object is cut short", status=1)
        left -= skipped
    return Blob(data, whole=len(data) == size)
