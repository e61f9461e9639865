"""Read-only tools for a model. Their docstrings are sent with every request, so keep them short."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Literal

from agents.files.kinds import DATA, DOCUMENTS, is_test, vendored_folder
from agents.prompts.compose import named, visible
from agents.retrieval import names
from agents.retrieval.excerpts import fuse
from agents.retrieval.passages import LineRange
from agents.retrieval.repo_files import RepoFiles, split_lines
from agents.retrieval.search import search_documents
from agents.retrieval.symbols import FileScope, around_call
from agents.retrieval.vectors import VectorSearch

_MAX_LINES, _MAX_MATCHES, _MAX_FILES = 300, 30, 20
_MAX_LINE_LENGTH, _MAX_RESULT_LENGTH = 240, 10_000
_NOTHING = "Nothing found."


class Toolbox:
    """Looks paths up in a commit's listing, never on disk, so a path cannot lead outside the repository."""

    def __init__(self, repo_files: RepoFiles, vectors: VectorSearch) -> None:
        self._repo_files = repo_files
        self._vectors = vectors

    def read_file(self, path: str, start: int = 1, end: int = 0, at: Literal["head", "base"] = "head") -> str:
        """Read up to 300 lines of a file, after (head) or before (base) the change."""
        workspace, path = self._repo_files.workspace, posixpath.normpath(path)
        listed = self._repo_files.blobs if at == "head" else workspace.files(at)
        text = workspace.read(path, at) if path in listed and self._repo_files.readable(path) else None
        if text is None:
            same_name = [each for each in sorted(listed) if f"/{each}".endswith(f"/{posixpath.basename(path)}")]
            others = ", ".join(
                [named(each) for each in same_name if each != path and self._repo_files.readable(each)][:5]
            )
            return "No such readable file." + (f" Did you mean: {others}" if others else "")
        lines, start = split_lines(text), max(1, start)
        if start > len(lines):
            return f"The file has {len(lines)} lines."
        shown = _numbered(lines, start, end if end >= start else len(lines), _MAX_RESULT_LENGTH)
        return "\n".join([f"## {named(path)} ({len(lines)} lines)", *shown])

    def search(self, text: str) -> str:
        """Find lines that contain this exact text (not a regex)."""
        if len(text.strip()) < 2 or "\n" in text or "\0" in text:
            return "Give one line of text, of two characters or more."
        matches = [
            each
            for each in self._repo_files.workspace.search([text], limit=500)
            if self._repo_files.readable(each.path)
        ]
        matches.sort(key=lambda match: (bool(vendored_folder(match.path)), is_test(match.path), match.path, match.line))
        found = [
            f"{named(m.path)}:{m.line}: {visible(m.text.strip()[:_MAX_LINE_LENGTH])}" for m in matches[:_MAX_MATCHES]
        ]
        return "\n".join(found + ["There are more. Narrow the search."] * (len(matches) > _MAX_MATCHES)) or _NOTHING

    def find_definition(self, name: str) -> str:
        """Show the whole of a function, type or constant. Accepts Type.member."""
        *qualifiers, name = names.NAME.findall(name) or [""]
        found = self._definitions(name, qualifiers, self._code())
        return self._show(found or self._definitions(name, qualifiers, self._code(vendored=True)), 4)

    def _definitions(self, name: str, qualifiers: list[str], scope: Sequence[str]) -> list[LineRange]:
        paths = sorted(self._repo_files.declaring([name], scope).get(name, []), key=is_test)
        if qualifiers:
            mention_owner = self._repo_files.mentioning(qualifiers[-1:], paths).get(qualifiers[-1], [])
            paths = list(dict.fromkeys([*mention_owner, *paths]))
        self._repo_files.load(paths := paths[:_MAX_FILES])
        found = [
            (path, each) for path in paths for each in self._repo_files.outline(path).definitions if each.name == name
        ]
        owned = [(path, each) for path, each in found if [each.owner] == qualifiers[-1:]]
        return [LineRange(path, each.start, each.end) for path, each in owned or found]

    def find_callers(self, name: str) -> str:
        """Show code that uses a function, type or constant."""
        name = (names.NAME.findall(name) or [""])[-1]
        paths = sorted(self._repo_files.mentioning([name], self._code()).get(name, []), key=is_test)
        self._repo_files.load(paths := paths[:_MAX_FILES])
        sites = [(path, line) for path in paths for line in FileScope(path, self._repo_files).references(name)]
        return self._show([around_call(path, line, self._repo_files) for path, line in sites[:_MAX_MATCHES]], 8)

    def search_documents(self, query: str) -> str:
        """Search the repository's documentation."""
        by_words = [LineRange(path, each.start, each.end) for path, each in search_documents(query, self._repo_files)]
        return self._show(fuse((1, by_words[:3]), (1, self._vectors.search(query)[:3])), 6)

    def _code(self, *, vendored: bool = False) -> list[str]:
        families = [family for family in self._repo_files.families if family not in (DOCUMENTS, DATA)]
        return [path for family in families for path in self._repo_files.scope(family, (), vendored=vendored)]

    def _show(self, spans: Sequence[LineRange], limit: int) -> str:
        shown = []
        for span in spans[:limit]:
            room = _MAX_RESULT_LENGTH // len(spans[:limit])
            shown += [
                f"## {named(span.path)}",
                *_numbered(self._repo_files.lines(span.path), span.start, span.end, room),
            ]
        if rest := spans[limit : limit + _MAX_MATCHES]:
            shown.append("Also near: " + ", ".join(f"{named(span.path)}:{span.start}" for span in rest))
        return "\n".join(shown) or _NOTHING


def _numbered(lines: Sequence[str], start: int, end: int, characters: int) -> Iterator[str]:
    """Yields these lines with their numbers. If they are too many or too long, ends with where to go on."""
    for number, line in enumerate(lines[start - 1 : end], start):
        shown = f"{number}  {visible(line[:_MAX_LINE_LENGTH])}"
        characters -= len(shown) + 1
        if characters < 0 or number - start >= _MAX_LINES:
            yield f"(Cut short. For the rest, read_file with start={number}, end={min(end, len(lines))}.)"
            return
        yield shown
