"""Where a review points. Every link in a comment is made here, and leads into the repository itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

from agents.types.finding import Finding, Place
from agents.types.history import Convention
from bot.render.escape import code

RENDERED = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".csv", ".tsv", ".ipynb", ".svg")
"""GitHub draws these, and shows their lines only when asked."""


@dataclass(frozen=True)
class Links:
    """With no repository, as on the command line, places are named and not linked."""

    repository_url: str | None = None
    head: str | None = None
    base: str | None = None
    """The merge base, or failing that the base branch."""
    threads: Mapping[str, str] = field(default_factory=dict)
    """The address of each finding's comment, by the finding's id."""
    conventions: Mapping[str, Convention] = field(default_factory=dict)

    def lines(self, finding: Finding) -> str:
        commit = self.head if finding.side == "right" else self.base
        return self._file(commit, finding.path, finding.line, finding.end_line)

    def place(self, place: Place) -> str:
        commit = {"head": self.head, "base": self.base}.get(place.at, "HEAD")
        return self._file(commit, place.path, place.line, place.line)

    def _file(self, commit: str | None, path: str, line: int, end_line: int) -> str:
        label = code(f"{path}:{line}-{end_line}" if end_line > line else f"{path}:{line}" if line else path)
        if not (self.repository_url and commit):
            return label
        query = "?plain=1" if path.lower().endswith(RENDERED) else ""
        anchor = f"#L{line}-L{end_line}" if end_line > line else f"#L{line}" if line else ""
        return link(label, f"{self.repository_url}/blob/{quote(f'{commit}/{path}', errors='replace')}{query}{anchor}")


def link(label: str, url: str | None) -> str:
    return f"[{label}]({quote(url, safe=':/?#=%&')})" if url else label
