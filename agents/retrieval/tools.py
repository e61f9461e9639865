"""What a model may look up for itself. Each docstring is sent with every request, so each is short."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import Literal

from agents.files.kinds import DATA, DOCUMENTS, is_test
from agents.prompts.compose import named, visible
from agents.retrieval import names
from agents.retrieval.excerpts import fuse
from agents.retrieval.passages import LineRange
from agents.retrieval.repo_files import RepoFiles, split
from agents.retrieval.search import Vectors, search_documents
from agents.retrieval.symbols import FileScope, around_call, opening

_MAX_LINES, _MAX_MATCHES, _MAX_FILES = 150, 30, 20
_WIDEST, _LONGEST = 240, 6_000
_NOTHING = "Nothing found."


class Toolbox:
    """Paths are looked up in a commit's listing, never on a disk, so none can lead outside the repository."""

    def __init__(self, repo_files: RepoFiles, vectors: Vectors) -> None:
        self._shelf = repo_files
        self._vectors = vectors

    def read_file(self, path: str, start: int = 1, end: int = 0, at: Literal["head", "base"] = "head") -> str:
        """Read lines of a file, after (head) or before (base) the change."""
        workspace, path = self._shelf.workspace, posixpath.normpath(path)
        listed = self._shelf.blobs if at == "head" else workspace.files(at)
        text = workspace.read(path, at) if path in listed and self._shelf.readable(path) else None
        if text is None:
            alike = [each for each in sorted(listed) if f"/{each}".endswith(f"/{posixpath.basename(path)}")]
            others = ", ".join([named(each) for each in alike if each != path and self._shelf.readable(each)][:5])
            return "No such readable file." + (f" Did you mean: {others}" if others else "")
        lines, start = split(text), max(1, start)
        if start > len(lines):
            return f"The file has {len(lines)} lines."
        end = min(end if end >= start else len(lines), start + _MAX_LINES - 1)
        return _capped([f"## {named(path)} ({len(lines)} lines)", *_numbered(lines, start, end)])

    def search(self, text: str) -> str:
        """Find lines that contain this exact text (not a regex)."""
        if len(text.strip()) < 2 or "\n" in text or "\0" in text:
            return "Give one line of text, of two characters or more."
        matches = [each for each in self._shelf.workspace.search([text], limit=500) if self._shelf.readable(each.path)]
        matches.sort(key=lambda match: (is_test(match.path), match.path, match.line))
        found = [f"{named(m.path)}:{m.line}: {visible(m.text.strip()[:_WIDEST])}" for m in matches[:_MAX_MATCHES]]
        return _capped(found + ["There are more. Narrow the search."] * (len(matches) > _MAX_MATCHES))

    def find_definition(self, name: str) -> str:
        """Show where a function, type or constant is defined. Accepts Type.member."""
        *qualifiers, name = names.NAME.findall(name) or [""]
        paths = sorted(self._shelf.declaring([name], self._code()).get(name, []), key=is_test)
        if qualifiers:
            aware = self._shelf.mentioning(qualifiers[-1:], paths).get(qualifiers[-1], [])
            paths = list(dict.fromkeys([*aware, *paths]))
        self._shelf.load(paths := paths[:_MAX_FILES])
        found = [(path, each) for path in paths for each in self._shelf.outline(path).definitions if each.name == name]
        owned = [(path, each) for path, each in found if [each.owner] == qualifiers[-1:]]
        return self._show([opening(path, each) for path, each in owned or found], 4)

    def find_callers(self, name: str) -> str:
        """Show code that uses a function, type or constant."""
        name = (names.NAME.findall(name) or [""])[-1]
        paths = sorted(self._shelf.mentioning([name], self._code()).get(name, []), key=is_test)
        self._shelf.load(paths := paths[:_MAX_FILES])
        sites = [(path, line) for path in paths for line in FileScope(path, self._shelf).references(name)]
        return self._show([around_call(path, line, self._shelf) for path, line in sites[:_MAX_MATCHES]], 8)

    def search_documents(self, query: str) -> str:
        """Search the repository's documentation."""
        by_words = [LineRange(path, each.start, each.end) for path, each in search_documents(query, self._shelf)]
        return self._show(fuse((1, by_words[:3]), (1, self._vectors.search(query)[:3])), 6)

    def _code(self) -> list[str]:
        families = [family for family in self._shelf.families if family not in (DOCUMENTS, DATA)]
        return [path for family in families for path in self._shelf.scope(family, ())]

    def _show(self, spans: Sequence[LineRange], most: int) -> str:
        shown = []
        for span in spans[:most]:
            shown += [f"## {named(span.path)}", *_numbered(self._shelf.lines(span.path), span.start, span.end)]
        if rest := spans[most : most + _MAX_MATCHES]:
            shown.append("Also near: " + ", ".join(f"{named(span.path)}:{span.start}" for span in rest))
        return _capped(shown)


def _numbered(lines: Sequence[str], start: int, end: int) -> list[str]:
    return [f"{n}  {visible(line[:_WIDEST])}" for n, line in enumerate(lines[start - 1 : end], start)]


def _capped(lines: Iterable[str]) -> str:
    text = "\n".join(lines) or _NOTHING
    return text if len(text) <= _LONGEST else text[:_LONGEST].rpartition("\n")[0] + "\n(cut short)"
