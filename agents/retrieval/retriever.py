"""One review's way into the repository."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import Literal

from agents.files.kinds import family_of, is_code
from agents.llm.model import Model, Tool
from agents.llm.tools import tool
from agents.retrieval.excerpts import fuse, governing, pack, within_budget
from agents.retrieval.outline import widen
from agents.retrieval.passages import LineRange, spelled_out
from agents.retrieval.repo_files import ParseCache, RepoFiles
from agents.retrieval.search import Vectors, code_sharing_names, documents_about, edited_text
from agents.retrieval.symbols import callers_of, changed_definitions, used_by
from agents.retrieval.tools import Toolbox
from agents.types.change import FileChange
from agents.types.workspace import Excerpt, Workspace, WorkspaceError
from config.fields import Patterns


class Retriever:
    """Safe to share between threads. The same question gets the same answer, whatever the index already holds.

    `workspace` must mask secrets. Nothing is ever shown of a file that is not `readable`.
    `raw` is the same workspace unmasked. Only hashes of its words are kept, and masking costs more than hashing.
    """

    def __init__(
        self,
        workspace: Workspace,
        readable: Callable[[str], bool],
        index: ParseCache,
        model: Model | None,
        *,
        raw: Workspace | None = None,
    ) -> None:
        self._workspace = workspace
        self._shelf = RepoFiles(workspace, readable, index, raw or workspace)
        self._vectors = Vectors(self._shelf, model)
        self._guidelines: dict[Patterns, dict[str, str]] = {}
        self._matching = threading.Lock()

    def widen(self, file: FileChange) -> FileChange:
        """The same change, with enough unchanged lines to show the functions that it is in."""
        if not (self._has_source(file) and file.status not in ("added", "deleted")):
            return file
        try:
            head = self._shelf.lines(file.path)
        except WorkspaceError:
            return file
        return widen(file, head, self._shelf.outline(file.path)) if head else file

    def related(self, files: Sequence[FileChange], tokens: int) -> list[Excerpt]:
        """What else bears on these changes, best first. Often less than the budget allows, or nothing."""
        code = list(filter(self._has_source, files))
        if not code or tokens <= 0:
            return []
        try:
            return pack(self._ranking(code), files, self._shelf, tokens)
        except WorkspaceError:
            return []

    def guidelines(self, patterns: Patterns, paths: Sequence[str], tokens: int) -> list[Excerpt]:
        """What the default branch lays down for these paths."""
        applicable = governing(list(self.guideline_files(patterns)), patterns, paths)
        texts = self._workspace.read_many(applicable, "default") if applicable else {}
        return within_budget({path: texts[path] for path in applicable if path in texts}, paths, tokens)

    def guideline_files(self, patterns: Patterns) -> Mapping[str, str]:
        """Their blobs, by path. Every reviewer asks at once, and each path of the repository is matched for it."""
        with self._matching:
            if patterns not in self._guidelines:
                files = self._workspace.files("default") if self._workspace.whole and patterns else {}
                matching = filter(self._shelf.readable, filter(patterns.matches, files))
                self._guidelines[patterns] = {path: files[path] for path in matching}
            return self._guidelines[patterns]

    def tools(self, *categories: Literal["code", "documents"]) -> list[Tool]:
        return [each for category in categories for each in self._tools[category]] if self._workspace.whole else []

    @cached_property
    def _tools(self) -> dict[str, list[Tool]]:
        box = Toolbox(self._shelf, self._vectors)
        return {
            "code": [tool(box.read_file), tool(box.search), tool(box.find_definition), tool(box.find_callers)],
            "documents": [tool(box.search_documents)],
        }

    def _ranking(self, code: Sequence[FileChange]) -> list[LineRange]:
        repo_files, paths = self._shelf, [file.path for file in code]
        repo_files.load(paths)
        altered = [subject for file in code for subject in changed_definitions(file, repo_files)]
        definitions, broken, callers, shared = [], [], [], []
        for family in sorted({family_of(path) or "" for path in paths}):
            kin, scope = [file for file in code if family_of(file.path) == family], repo_files.scope(family, paths)
            ours = [subject for subject in altered if family_of(subject.path) == family]
            definitions.append(used_by(kin, repo_files, scope))
            broken.append(callers_of([each for each in ours if each.redeclared], kin, repo_files, scope))
            callers.append(callers_of([each for each in ours if not each.redeclared], kin, repo_files, scope))
            shared.append(code_sharing_names(kin, repo_files, scope))
        topics = [subject.name for subject in altered]
        meaning = spelled_out(" ".join([*topics, edited_text(code)])[:2_000])
        return fuse(
            (1.0, _in_turn(definitions)),
            (0.7, _in_turn(broken)),
            (0.55, _in_turn(callers)),
            (0.5, _in_turn([documents_about(code, topics, repo_files), *shared])),
            (0.5, self._vectors.search(meaning, paths)[:2]),
        )

    def _has_source(self, file: FileChange) -> bool:
        plain = file.kind == "text" and bool(file.hunks) and not file.converted_for_display
        return self._workspace.whole and plain and is_code(file.path)


def _in_turn(rankings: Sequence[Sequence[LineRange]]) -> list[LineRange]:
    return list(filter(None, chain.from_iterable(zip_longest(*rankings))))
