"""A pull request held in memory, whose reviews remember each other as the App's do."""

import difflib
from dataclasses import dataclass, field, replace

from agents import Change, History, review_change
from agents.llm import ModelServer
from agents.plan.hunk_positions import with_hunk_positions
from agents.types.change import FileChange, Hunk, Line, digest
from agents.types.workspace import SearchMatch
from agents.workflow.trace import Trace
from config import RepoConfig


@dataclass
class Trees:
    base: dict
    head: dict
    whole = True

    def read(self, path, at="head"):
        return self._tree(at).get(path)

    def read_many(self, paths, at="head"):
        return {path: self._tree(at)[path] for path in paths if path in self._tree(at)}

    def files(self, at="head"):
        return {path: digest(source) for path, source in self._tree(at).items()}

    def search(self, words, *, limit=200):
        words = list(words)
        lines = (
            SearchMatch(path, *line) for path, text in self.head.items() for line in enumerate(text.split("\n"), 1)
        )
        return [line for line in lines if any(word in line.text for word in words)][:limit]

    def _tree(self, at):
        return self.head if at == "head" else self.base


def file_change(path, before, after):
    old, new = (source.removesuffix("\n").split("\n") if source else [] for source in (before, after))
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes():
        lines = []
        for tag, i1, i2, j1, j2 in group:
            if tag == "equal":
                lines += [Line(" ", i + 1, i - i1 + j1 + 1, old[i]) for i in range(i1, i2)]
            else:
                lines += [Line("-", i + 1, None, old[i]) for i in range(i1, i2)]
                lines += [Line("+", None, j + 1, new[j]) for j in range(j1, j2)]
        hunks.append(Hunk(tuple(lines)))
    status = "added" if before is None else "deleted" if after is None else "modified"
    return with_hunk_positions(FileChange(path, status, tuple(hunks)), before or "")


@dataclass
class Branch:
    """`edits` lie on top of `main`; None deletes a file."""

    model: object = None
    main: dict = field(default_factory=dict)
    edits: dict = field(default_factory=dict)
    config: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    history: History = field(default_factory=History)
    cache_entries: dict = field(default_factory=dict)
    answers: object = None
    """A cache for the model's answers."""

    @property
    def rules(self):
        return RepoConfig.model_validate(self.config)

    def review(self, edits=None, *, extra=(), without=(), **about):
        """`extra` holds ready-made FileChanges, and `about` the fields of the Change."""
        self.edits |= edits or {}
        changed = {path: text for path, text in self.edits.items() if text != self.main.get(path)}
        files = tuple(file_change(path, self.main.get(path), text) for path, text in changed.items())
        head = {path: text for path, text in (self.main | self.edits).items() if text is not None}
        self.trace, session = Trace(), None
        if self.model:
            self.model.calls.clear()
            session = ModelServer(self.model.settings(**self.settings)).session(trace=self.trace, cache=self.answers)
        history = replace(
            self.history, recall=lambda keys: {k: self.cache_entries[k] for k in keys if k in self.cache_entries}
        )
        change, trees = Change((*files, *extra), **about), Trees(self.main, head)
        review = review_change(change, trees, self.rules, history, model=session, trace=self.trace, without=without)
        self.cache_entries |= review.cache_entries
        self.history = replace(self.history, files=review.files, findings=review.findings, overview=review.overview)
        return review


def reasons(review):
    return "\n".join(map(str, review.verdict.reasons))


def places(review):
    return [(finding.path, finding.line) for finding in review.findings]
