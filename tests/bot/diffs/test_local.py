import gc
import os
import subprocess
import tempfile

import pytest

from bot.diffs import DiffError, from_local, local_config
from tests.fakes.github.git import ENV


class Checkout:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "-b", "main")

    def git(self, *arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        subprocess.run(command, cwd=self.folder, env=ENV, check=True, capture_output=True)

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(text.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", ".")
        self.git("commit", "-m", "Change")

    def changed(self, range=None, inside="."):
        return {file.path: file.status for file in from_local(self.folder / inside, range).change.files}

    def state(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Checkout(tmp_path / "work")


def test_the_working_changes_are_the_branch_and_all_that_is_not_committed(checkout):
    checkout.commit({"edited": "1\n", "gone": "2\n", "now_folder": "f\n", ".gitignore": "*.log\n"})
    checkout.git("switch", "-c", "topic")
    checkout.commit({"committed": "3\n"})
    checkout.git("switch", "main")
    checkout.commit({"landed_meanwhile": "4\n"})
    checkout.git("switch", "topic")
    checkout.write({"staged": "5\n"})
    checkout.git("add", "staged")
    (checkout.folder / "gone").unlink()
    (checkout.folder / "now_folder").unlink()
    checkout.write({"edited": "6\n", "now_folder/untracked.py": "7\n", "debug.log": "8\n"})
    Checkout(checkout.folder / "nested")
    before = checkout.state()

    assert checkout.changed(inside="now_folder") == {
        **dict.fromkeys(["committed", "staged", "now_folder/untracked.py"], "added"),
        **dict.fromkeys(["gone", "now_folder"], "deleted"),
        "edited": "modified",
    }
    assert "committed" not in checkout.changed("HEAD")
    for range in ("main..topic", "main...", "HEAD^!"):
        assert checkout.changed(range) == {"committed": "added"}
    assert checkout.state() == before


def test_a_repository_with_no_commit_yet(checkout, tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    checkout.write({"first.py": "needle\n"})
    source = from_local(checkout.folder)
    assert [match.path for match in source.workspace.search(["needle"])] == ["first.py"]
    del source
    gc.collect()
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(
    "name", ["customers.csv", "dump.sql", ".env", "a/notes.md", "b.py.bak", "c.yml", "d.ipynb", "e"]
)
def test_an_untracked_file_that_is_not_source_code_cannot_be_read_until_it_is_added(checkout, name):
    checkout.commit({"a.py": "1\n"})
    checkout.write({name: "555-0100\n", "new.py": "2\n"})
    source = from_local(checkout.folder)
    assert (list(source.change.by_path), source.left_out) == (["new.py"], (name,))
    workspace = source.workspace
    assert (workspace.read(name), workspace.search(["555"]), list(workspace.files())) == (None, [], ["a.py", "new.py"])

    checkout.git("add", "--intent-to-add", name)
    assert set(checkout.changed()) == {name, "new.py"}


def test_line_ends_that_git_converts_are_no_change(checkout):
    checkout.commit({"a.txt": "one\n", ".gitattributes": "* text\n"})
    checkout.write({"a.txt": "one\r\n"})
    assert checkout.changed() == {}


def test_rules_come_from_the_default_branch(checkout):
    checkout.commit({"a": ""})
    checkout.commit({".diffjury.yml": "language: zh"})
    checkout.write({".diffjury.yml": "ignore: ['**']"})
    assert from_local(checkout.folder).config_file.data == local_config(checkout.folder).data == b"language: zh"
    assert from_local(checkout.folder, "HEAD^!", replay=True).config_file is None


def test_nothing_that_the_repository_configures_is_run(checkout, tmp_path):
    inner = Checkout(checkout.folder / "inner")
    inner.commit({"a.py": "1\n", ".gitattributes": "* filter=inner\n"})
    checkout.commit({"a.py": "1\n", ".gitattributes": "* filter=trap diff=trap linguist-generated=false\n"})
    trap = checkout.folder / ".git/hooks/post-index-change"
    trap.parent.mkdir(exist_ok=True)
    trap.write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\n")
    trap.chmod(0o755)
    for key in ("filter.trap.clean", "filter.trap.process", "diff.trap.textconv", "diff.external", "core.fsmonitor"):
        checkout.git("config", key, str(trap))
    checkout.git("config", "filter.trap.required", "true")
    inner.git("config", "filter.inner.clean", str(trap))
    inner.write({"a.py": "2\n"})
    checkout.write({"a.py": "2\n", "b.py": "3\n"})

    source = from_local(checkout.folder)
    assert list(source.change.by_path) == ["a.py", "b.py"] and source.workspace.search(["3"])
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("range", ["main..absent", "--output=written", "main..--all"])
def test_a_range_that_git_does_not_know_is_refused(checkout, range):
    checkout.commit({"a": ""})
    with pytest.raises(DiffError, match="knows no commit"):
        from_local(checkout.folder, range)


def test_outside_a_repository(tmp_path):
    with pytest.raises(DiffError, match="not in a git repository"):
        from_local(tmp_path)
    assert local_config(tmp_path) is None


def test_a_branch_is_not_taken_for_its_own_base_when_the_default_has_an_unusual_name(checkout):
    checkout.commit({"a": ""})
    checkout.git("branch", "-m", "production")
    with pytest.raises(DiffError, match="compared with itself"):
        checkout.changed()
    checkout.write({"a": "edited\n"})
    assert checkout.changed() == {"a": "modified"}
    checkout.git("switch", "-c", "topic")
    checkout.commit({".diffjury.yml": "ignore: ['**']"})
    with pytest.raises(DiffError, match="name the branch"):
        checkout.changed()
    for target in ("production", "production..topic"):
        source = from_local(checkout.folder, target)
        assert source.change.files and source.config_file is None
    assert local_config(checkout.folder) is None


@pytest.mark.parametrize(
    "commands",
    [
        [["fetch", "--depth=1", "{url}", "topic:pr-1"], ["switch", "pr-1"]],
        [["fetch", "{url}", "topic:pr-1"], ["switch", "pr-1"]],
        [["pull", "{url}", "topic"]],
        [["fetch", "--depth=1", "{url}", "topic:refs/remotes/origin/main"], ["switch", "--detach", "origin/main"]],
    ],
)
def test_a_checkout_of_only_a_pull_request_is_not_compared_with_itself(checkout, tmp_path, commands):
    checkout.commit({"a.py": "1\n"})
    checkout.git("switch", "-c", "topic")
    checkout.commit({"a.py": "2\n"})
    job = Checkout(tmp_path / "job")
    for command in commands:
        job.git(*(word.format(url=checkout.folder.as_uri()) for word in command))
    with pytest.raises(DiffError, match="or HEAD"):
        job.changed()
    assert job.changed("HEAD") == {}
