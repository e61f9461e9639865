"""A change between two sets of files, and a workspace that holds both."""

import difflib
from dataclasses import dataclass, field

from agents.analyzers import analyze
from agents.types.change import Change, FileChange, Hunk, Line
from agents.types.workspace import SearchMatch
from config import RepoConfig


@dataclass
class Files:
    head: dict[str, str]
    base: dict[str, str] = field(default_factory=dict)
    whole: bool = True

    def read(self, path, at="head"):
        return self.read_many([path], at).get(path)

    def read_many(self, paths, at="head"):
        files = self.head if at == "head" else self.base
        return {path: files[path] for path in paths if path in files and (self.whole or path not in self.base)}

    def files(self, at="head"):
        return {path: str(hash(text)) for path, text in (self.head if at == "head" else self.base).items()}

    def search(self, words, *, limit=200):
        lines = ((path, n, line) for path, text in self.head.items() for n, line in enumerate(text.split("\n"), 1))
        return [SearchMatch(path, n, line) for path, n, line in lines if any(word in line for word in words)][:limit]

    @property
    def change(self):
        return Change(tuple(edit(path, self.base.get(path), text) for path, text in self.head.items()))


def edit(path, before, after):
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes():
        lines = []
        for tag, i, i_end, j, j_end in group:
            if tag == "equal":
                lines += [Line(" ", n + 1, n - i + j + 1, old[n]) for n in range(i, i_end)]
            else:
                lines += [Line("-", n + 1, None, old[n]) for n in range(i, i_end)]
                lines += [Line("+", None, n + 1, new[n]) for n in range(j, j_end)]
        hunks.append(Hunk(tuple(lines)))
    return FileChange(path, "added" if before is None else "modified", tuple(hunks))


def analyzed(head, base=None, *, disable=(), whole=True):
    files = Files(head, base or {}, whole)
    return analyze(files.change.files, files, RepoConfig(analyzers={"disable": disable}), "en")


def found(path, after, before=None, **options):
    """(rule, line, severity) of each finding in one file, all of which was read."""
    analysis = analyzed({path: after}, None if before is None else {path: before}, **options)
    assert not analysis.unreviewed
    return [(finding.rule, finding.line, finding.severity) for finding in analysis.findings]
