import subprocess
from dataclasses import dataclass
from itertools import count

import pytest

from agents.retrieval import ParseCache, Retriever
from agents.secrets import MaskedWorkspace
from bot.diffs import from_local


class Watched(MaskedWorkspace):
    """Remembers which files were read."""

    def __init__(self, workspace):
        super().__init__(workspace)
        self.opened = set()

    def read_many(self, paths, at="head"):
        self.opened.update(paths := list(paths))
        return super().read_many(paths, at)


@dataclass
class Pull:
    retriever: Retriever
    files: tuple
    workspace: Watched

    def related(self, tokens=4000):
        return self.retriever.related([self.retriever.widen(file) for file in self.files], tokens)

    def shown(self):
        return "\n".join(excerpt.text for excerpt in self.related())

    def paths(self):
        return [excerpt.path for excerpt in self.related()]


@pytest.fixture
def pull(tmp_path):
    """Commits `base`, then `head` over it (None deletes), and opens a retriever on the difference."""
    numbers = count()

    def make(base, head, *, ignored=(), parse_cache=None, model=None, raw=False):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run([*git, "init", "-q", "--template=", "-b", "main"], check=True)
        for files in (base, head):
            for path, text in files.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).unlink() if text is None else (folder / path).write_bytes(text.encode())
            subprocess.run([*git, "add", "-A"], check=True)
            subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "step"], check=True)
            if files is base:
                subprocess.run([*git, "switch", "-qc", "topic"], check=True)
        source = from_local(folder, "main...topic")
        workspace = Watched(source.workspace)
        retriever = Retriever(
            workspace,
            lambda path: path not in ignored,
            parse_cache or ParseCache(),
            model,
            raw=source.workspace if raw else None,
        )
        return Pull(retriever, source.change.files, workspace)

    return make
