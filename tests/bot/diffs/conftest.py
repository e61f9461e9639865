import pytest

from bot.diffs import from_local
from tests.fakes.github.git import Git


@pytest.fixture
def git(tmp_path):
    return Git(tmp_path / "origin.git")


@pytest.fixture
def propose(git):
    """The source of a branch that makes `edits` to a main branch of `files`."""

    def read(files, edits):
        base = git.commit(["refs/heads/main"], [], files)
        git.commit(["refs/heads/topic"], [base], edits)
        return from_local(git.folder, "main...topic")

    return read
