"""A workspace that reads three revisions of a git repository, with no work tree."""

import posixpath
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import IO

from agents.types.workspace import Revision, SearchMatch
from bot.diffs.content import Content, examine, to_text
from bot.diffs.git import Git
from bot.diffs.objects import SYMLINK, TreeEntry, path_text, read_blobs, read_tree
from config.loader import CONFIG_PATHS, ConfigFile

MAX_MATCH_BYTES = 2_000
"""A longer line is minified or data, and no use as a search result."""

Guard = Callable[[], AbstractContextManager[None]]
"""Entered around each use of git, so that the owner of the repository sees its errors."""


class GitWorkspace:
    whole = True

    def __init__(self, git: Git, revisions: Mapping[Revision, str], guard: Guard = nullcontext) -> None:
        self.git = git
        self.revisions = revisions
        self.changed: dict[tuple[Revision, str], Content] = {}
        """Both versions of the changed files, which were read for the diff and are the most asked for."""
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
        if len(line) <= MAX_MATCH_BYTES and not path.lower().endswith(".ipynb"):
            yield SearchMatch(path, int(number), to_text(line.removesuffix(b"\n")))
