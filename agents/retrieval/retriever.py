"""The entry point of retrieval: related code, guidelines and tools for one review."""

import posixpath
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import chain, zip_longest
from typing import Literal

from agents.files.kinds import family_of, is_code, is_test, vendored_folder
from agents.llm.model import Model, Tool
from agents.llm.tools import tool
from agents.retrieval.excerpts import fuse, pack_excerpts
from agents.retrieval.guidelines import applicable_guidelines, guideline_excerpts, is_for
from agents.retrieval.passages import LineRange, spelled_out
from agents.retrieval.repo_files import ParseCache, RepoFiles
from agents.retrieval.search import code_sharing_names, documents_about, edited_text
from agents.retrieval.symbols import callers_of, changed_definitions, used_by
from agents.retrieval.tools import Toolbox
from agents.retrieval.uses import other_uses
from agents.retrieval.vectors import VectorSearch
from agents.retrieval.widening import widen
from agents.types.change import FileChange
from agents.types.workspace import Excerpt, Workspace, WorkspaceError
from config.fields import Patterns

ToolCategory = Literal["code", "documents"]


class Retriever:
    """Safe to share between threads. Results never depend on what the parse cache already holds.

    `workspace` must mask secrets. Nothing is shown of a file that is not `readable`. `raw` is the same workspace
    without masking, which is faster to scan; only hashes of its words are kept.
    """

    def __init__(
        self,
        workspace: Workspace,
        readable: Callable[[str], bool],
        parse_cache: ParseCache,
        model: Model | None,
        *,
        raw: Workspace | None = None,
    ) -> None:
        self._workspace = workspace
        self._repo_files = RepoFiles(workspace, readable, parse_cache, raw or workspace)
        self._vectors = VectorSearch(self._repo_files, model)
        self._guidelines: dict[Patterns, dict[str, str]] = {}
        self._guidelines_lock = threading.Lock()

    def readable(self, path: str) -> bool:
        return self._repo_files.readable(path)

    def widen(self, file: FileChange) -> FileChange:
        """Adds enough unchanged lines to a change to show the functions that it is in."""
        if not (self._has_source(file) and file.status not in ("added", "deleted")):
            return file
        try:
            head = self._repo_files.lines(file.path)
        except WorkspaceError:
            return file
        return widen(file, head, self._repo_files.outline(file.path)) if head else file

    def related(self, files: Sequence[FileChange], tokens: int) -> list[Excerpt]:
        """Returns code and documents related to these changes, best first. May use less than `tokens`."""
        code = list(filter(self._has_source, files))
        if not code or tokens <= 0:
            return []
        product = [file for file in code if not is_test(file.path)]
        try:
            return pack_excerpts(self._ranking(product or code), files, self._repo_files, tokens)
        except WorkspaceError:
            return []

    def other_uses(self, files: Sequence[FileChange], shown: Sequence[Excerpt], tokens: int) -> list[str]:
        """Lists, name by name, the lines elsewhere that use what these changes touch."""
        try:
            return list(other_uses(list(filter(self._has_source, files)), shown, self._repo_files, tokens))
        except WorkspaceError:
            return []

    def guidelines(
        self, patterns: Patterns, paths: Sequence[str], tokens: int, contributing: int = 2_000
    ) -> list[Excerpt]:
        """Returns the default branch's guidelines for these paths.

        A guide for contributors is mostly about process, so on its own it gets no more than `contributing` tokens.
        """
        nearby = applicable_guidelines(list(self.guideline_files(patterns)), patterns, paths)
        texts = self._workspace.read_many(nearby, "default") if nearby else {}
        kept = {path: texts[path] for path in nearby if path in texts and is_for(path, texts[path], patterns, paths)}
        if all(posixpath.basename(path).upper().startswith("CONTRIBUTING") for path in kept):
            tokens = min(tokens, contributing)
        return guideline_excerpts(kept, paths, tokens)

    def guideline_files(self, patterns: Patterns) -> Mapping[str, str]:
        """Maps each guideline's path to its blob. Cached, since matching every path in a repository is slow."""
        with self._guidelines_lock:
            if patterns not in self._guidelines:
                files = self._workspace.files("default") if self._workspace.whole and patterns else {}
                matching = filter(self._repo_files.readable, filter(patterns.matches, files))
                self._guidelines[patterns] = {path: files[path] for path in matching if not vendored_folder(path)}
            return self._guidelines[patterns]

    def tools(self, *categories: ToolCategory) -> list[Tool]:
        return [each for category in categories for each in self._tools[category]] if self._workspace.whole else []

    @cached_property
    def _tools(self) -> dict[ToolCategory, list[Tool]]:
        toolbox = Toolbox(self._repo_files, self._vectors)
        return {
            "code": [
                tool(toolbox.read_file),
                tool(toolbox.search),
                tool(toolbox.find_definition),
                tool(toolbox.find_callers),
            ],
            "documents": [tool(toolbox.search_documents)],
        }

    def _ranking(self, code: Sequence[FileChange]) -> list[LineRange]:
        repo_files, paths = self._repo_files, [file.path for file in code]
        repo_files.load(paths)
        altered = [each for file in code for each in changed_definitions(file, repo_files)]
        definitions, maybe_broken, callers, shared = [], [], [], []
        for family in sorted({family_of(path) or "" for path in paths}):
            files, scope = [file for file in code if family_of(file.path) == family], repo_files.scope(family, paths)
            in_family = [each for each in altered if family_of(each.path) == family]
            definitions.append(used_by(files, repo_files, scope))
            maybe_broken.append(callers_of([each for each in in_family if each.redeclared], files, repo_files, scope))
            callers.append(callers_of([each for each in in_family if not each.redeclared], files, repo_files, scope))
            shared.append(code_sharing_names(files, repo_files, scope))
        topics = [each.name for each in altered]
        meaning = spelled_out(" ".join([*topics, edited_text(code)])[:2_000])
        return fuse(
            (1.0, _interleave(definitions)),
            (0.7, _interleave(maybe_broken)),
            (0.55, _interleave(callers)),
            (0.5, _interleave([documents_about(code, topics, repo_files), *shared])),
            (0.5, self._vectors.search(meaning, paths)[:2]),
        )

    def _has_source(self, file: FileChange) -> bool:
        plain = file.kind == "text" and bool(file.hunks) and not file.converted_for_display
        return self._workspace.whole and plain and is_code(file.path)


def _interleave(rankings: Sequence[Sequence[LineRange]]) -> list[LineRange]:
    return list(filter(None, chain.from_iterable(zip_longest(*rankings))))
