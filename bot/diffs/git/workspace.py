"""Reads trees and files at three revisions of a git repository, without a work tree."""

import posixpath
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import IO, NamedTuple

from agents.types.workspace import Revision, SearchMatch
from bot.diffs.content import SUBMODULE, SYMLINK, Blob, Content, examine, is_notebook, path_text, to_text
from bot.diffs.git.command import Git, GitError
from bot.diffs.source import MAX_FILE_BYTES, MB
from config.loader import CONFIG_PATHS, ConfigFile

MAX_MATCH_BYTES = 2_000
"""A longer line is minified or data, and no use as a search result."""

Guard = Callable[[], AbstractContextManager[None]]
"""A context entered around each git command, so that the cache learns of a damaged repository."""
_TREE_ENTRY = re.compile(r"(\d+) \w+ (\w+)\t([^\0]+)\0")


class TreeEntry(NamedTuple):
    mode: str
    id: str

    @property
    def regular(self) -> bool:
        return self.mode not in (SYMLINK, SUBMODULE)


def read_tree(git: Git, revision: str) -> dict[str, TreeEntry]:
    listing = path_text(git.run("ls-tree", "-r", "-z", "--full-tree", revision))
    return {path: TreeEntry(mode, object_id) for mode, object_id, path in _TREE_ENTRY.findall(listing)}


def read_blobs(git: Git, ids: Iterable[str]) -> Iterator[tuple[str, Blob]]:
    """Yields blobs one at a time, so that the caller decides which to keep in memory."""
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


class GitWorkspace:
    whole = True

    def __init__(self, git: Git, revisions: Mapping[Revision, str], guard: Guard = nullcontext) -> None:
        self.git = git
        self.revisions = revisions
        self.changed: dict[tuple[Revision, str], Content] = {}
        """Both versions of the changed files. They were already read for the diff, and are needed most often."""
        self._guard = guard
        self._trees: dict[str, dict[str, TreeEntry]] = {}
        self._lock = threading.Lock()

    def read(self, path: str, at: Revision = "head") -> str | None:
        return self.read_many([path], at).get(path)

    def read_many(self, paths: Iterable[str], at: Revision = "head") -> Mapping[str, str]:
        texts: dict[str, str | None] = {}
        wanted: dict[str, list[str]] = {}
        for path in paths:
            if known := self.changed.get((at, path)):
                texts[path] = known.text
            elif (entry := self.tree(at).get(path)) and entry.regular:
                wanted.setdefault(entry.id, []).append(path)
        with self._guard():
            for blob_id, blob in read_blobs(self.git, wanted):
                texts |= {path: examine(path, "", blob).text for path in wanted[blob_id]}
        return {path: text for path, text in texts.items() if text is not None}

    def files(self, at: Revision = "head") -> Mapping[str, str]:
        return {path: entry.id for path, entry in self.tree(at).items() if entry.regular}

    def search(self, words: Iterable[str], *, limit: int = 200) -> list[SearchMatch]:
        literals = [word for word in words if word and "\n" not in word and "\0" not in word]
        if not literals:
            return []
        options = ["-z", "-n", "-I", "-F", "--no-color", "--no-column", "--no-textconv", "--no-recurse-submodules"]
        command = ["grep", *options, "-f", "-", self.revisions["head"]]
        stdin = "\n".join(literals).encode(errors="replace")
        with self._guard(), self.git.stream(*command, stdin=stdin, ok=(0, 1)) as output:
            return list(islice(_matches(output), limit))

    def tree(self, at: Revision) -> Mapping[str, TreeEntry]:
        revision = self.revisions[at]
        with self._lock, self._guard():
            if revision not in self._trees:
                self._trees[revision] = read_tree(self.git, revision)
            return self._trees[revision]

    def config_file(self) -> ConfigFile | None:
        if not (name := self._config_name()):
            return None
        [(_, blob)] = read_blobs(self.git, [self.tree("default")[self.config_target() or name].id])
        return ConfigFile(name, blob.data)

    def config_target(self) -> str | None:
        """The file that the default branch's config file links to, if it is a symlink."""
        tree, name = self.tree("default"), self._config_name()
        if not name or tree[name].mode != SYMLINK:
            return None
        [(_, blob)] = read_blobs(self.git, [tree[name].id])
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), to_text(blob.data)))
        return target if target in tree and tree[target].regular else None

    def _config_name(self) -> str | None:
        return next((path for path in CONFIG_PATHS if path in self.tree("default")), None)


def _matches(output: IO[bytes]) -> Iterator[SearchMatch]:
    record = b""
    for part in output:
        record += part
        if record.count(b"\0") < 2:  # The path has a line feed in it.
            continue
        name, number, line = record.split(b"\0", 2)
        record = b""
        path = path_text(name.partition(b":")[2])
        # A notebook is read as its cells, so a line number in its JSON would point to nothing.
        if len(line) <= MAX_MATCH_BYTES and not is_notebook(path):
            yield SearchMatch(path, int(number), to_text(line.removesuffix(b"\n")))
