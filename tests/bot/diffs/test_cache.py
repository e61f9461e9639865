import base64
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock

from agents.types.workspace import WorkspaceError
from bot.diffs import GitCache, GitUnreachable
from tests.fakes.product import wait_for


class Origin:
    """A repository, and a cache that fetches from it."""

    def __init__(self, git, folder):
        self.git, self.folder, self.cache = git, folder, GitCache(folder, 100)
        self.url, self.token = git.folder.as_uri(), None
        git.commit(["refs/heads/main"], [], {"README": "Shop\n"})

    def land(self, files, *others):
        return self.git.commit(["refs/heads/main"], [self.git.tip("main"), *others], files)

    def pull(self, files, *parents, number=1):
        return self.git.commit([f"refs/pull/{number}/head"], parents or [self.git.tip("main")], files)

    def open(self, head, key="1/1", number=1, base_ref="main"):
        return self.cache.open(
            key, self.url, self.token, number=number, head=head, base_ref=base_ref, default_branch="main"
        )

    def changed(self, head, **where):
        with self.open(head, **where) as source:
            return list(source.change.by_path)

    def kept(self):
        return sorted(path.stem for path in self.folder.iterdir() if path.is_dir())


@pytest.fixture
def origin(git, tmp_path):
    return Origin(git, tmp_path / "cache")


@pytest.fixture
def hosted(people, github, tmp_path):
    origin = Origin(people.git, tmp_path / "cache")
    origin.url = f"{github.origin}/{people.repository.full_name}.git"
    origin.token = github.grant(people.repository.installation)
    return origin


@pytest.mark.parametrize("commits", [1, 40])
def test_only_the_branch_is_read_when_main_has_moved_and_the_rules_are_the_newest(origin, commits):
    fork = origin.git.tip("main")
    head = origin.pull({"a.py": "1\n"})
    assert origin.changed(head) == ["a.py"]
    for number in range(commits):
        origin.land({".diffjury.yml": f"# {number}"})
    for key in ("1/1", "cold"):
        with origin.open(head, key) as source:
            assert (list(source.change.by_path), source.base) == (["a.py"], fork)
            assert source.config_file.data == f"# {commits - 1}".encode()


def test_an_older_ancestor_that_was_fetched_is_not_taken_for_the_merge_base(origin):
    root = origin.git.tip("main")
    side = origin.pull({"side.py": "1\n"}, root, number=2)
    fork = origin.land({"landed.py": "1\n"})
    head = origin.pull({"a.py": "1\n"}, fork)
    for number in range(20):
        origin.land({"busy.py": f"{number}\n"})
    origin.land({"side.py": "1\n"}, side)  # A short way from main's tip to the root, past the fork.
    assert origin.changed(head) == ["a.py"]


def test_a_stacked_pull_request_is_compared_with_its_own_base(origin):
    base = origin.git.commit(["refs/heads/feature/一"], [origin.git.tip("main")], {".diffjury.yml": "ignore: a.py"})
    with origin.open(origin.pull({"a.py": "1\n"}, base), base_ref="feature/一") as source:
        assert (list(source.change.by_path), source.config_file) == (["a.py"], None)


def test_what_cannot_be_fetched_is_unreachable_and_costs_the_cache_nothing(origin):
    head = origin.pull({"a.py": "1\n"})
    origin.changed(head)
    mirrors = list(origin.folder.glob("*/*.git"))
    unrelated = origin.git.commit(["refs/pull/2/head"], [], {"b.py": "1\n"})
    for commit, base_ref in [
        ("1" * 40, "main"),
        (head, "deleted"),
        (head, "*"),
        ("--all", "main"),
        (unrelated, "main"),
    ]:
        with pytest.raises(GitUnreachable):
            origin.changed(commit, base_ref=base_ref)
    assert origin.changed(head) == ["a.py"] and list(origin.folder.glob("*/*.git")) == mirrors


def overwrite(paths):
    for path in [path for path in paths if path.is_file()]:
        path.unlink()
        path.write_bytes(b"\0damaged")


DAMAGE = {
    "objects overwritten": lambda mirror: overwrite(mirror.glob("objects/*/*")),
    "objects gone": lambda mirror: shutil.rmtree(mirror / "objects"),
    "refs overwritten": lambda mirror: overwrite(mirror.glob("refs/*/*")),
    "everything overwritten": lambda mirror: overwrite(mirror.parent.rglob("*")),
    "locks left by a kill": lambda mirror: [(mirror / name).touch() for name in ("shallow.lock", "refs/pull/1.lock")],
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_is_replaced(origin, damage):
    origin.changed(origin.pull({"a.py": "1\n"}))
    damage(*origin.folder.glob("*/*.git"))
    assert origin.changed(origin.pull({"README": "New\n"})) == ["README"]
    assert len(list(origin.folder.glob("*/*.git"))) == 1


def test_damage_that_shows_in_mid_review_is_an_error_and_the_next_review_works(origin):
    head = origin.pull({"a.py": "1\n"})
    with origin.open(head) as source:
        blob = source.workspace.files()["README"]
        overwrite(origin.folder.glob(f"*/*.git/objects/{blob[:2]}/{blob[2:]}"))
        with pytest.raises(WorkspaceError):
            source.workspace.read("README")
    with origin.open(head) as source:
        assert source.workspace.read("README") == "Shop\n"


def test_the_least_recently_used_goes_at_the_cap_but_never_one_in_use(origin):
    origin.cache = GitCache(origin.folder, 1)
    head = origin.pull({"noise.bin": random.Random(0).randbytes(350_000)})
    with origin.open(head, "busy") as source:
        for key in ("first", "second", "third"):
            origin.changed(head, key=key)
        assert origin.kept() == ["busy", "second", "third"]
        assert source.workspace.read("README") == "Shop\n"
    assert origin.kept() == ["busy", "third"]


def test_forgetting_an_installation_leaves_the_others(origin):
    head = origin.pull({"a.py": "1\n"})
    for key in ("12/1", "12/2", "123/1"):
        origin.changed(head, key=key)
    origin.cache.forget("12")
    assert origin.kept() == ["123%2F1"]


def test_the_token_is_accepted_and_never_stored(hosted):
    head = hosted.pull({"a.py": "1\n"})
    assert hosted.changed(head) == ["a.py"]
    stored = b"".join(path.read_bytes() for path in hosted.folder.rglob("*") if path.is_file())
    assert hosted.token.encode() not in stored and base64.b64encode(b"x-access-token:") not in stored

    hosted.token = "expired-token"
    with pytest.raises(GitUnreachable) as raised:
        hosted.changed(head)
    assert hosted.token not in str(raised.value)


def burst(origin, bases):
    """All of them wait for the lock at once."""
    heads = [origin.pull({f"{number}.py": "1\n"}, number=number) for number in range(len(bases))]
    [repo] = origin.folder.glob("*.repository")
    with ThreadPoolExecutor(len(bases)) as pool, FileLock(repo / "fetching"):
        reviews = [pool.submit(origin.changed, heads[n], number=n, base_ref=base) for n, base in enumerate(bases)]
        wait_for(lambda: len(list(repo.glob("*.wanted"))) == len(bases), "every review to wait")
    return reviews


def test_a_burst_shares_one_fetch(hosted, people):
    hosted.changed(hosted.pull({"a.py": "1\n"}))
    calls = people.repository.installation.calls
    calls.clear()
    assert [review.result() for review in burst(hosted, ["main"] * 12)] == [[f"{n}.py"] for n in range(12)]
    assert sum("info/refs" in call.route for call in calls) == 1


def test_one_deleted_branch_fails_no_other_review_of_a_burst(origin):
    origin.changed(origin.pull({"a.py": "1\n"}))
    bad, *good = burst(origin, ["deleted", "main", "main"])
    assert isinstance(bad.exception(), GitUnreachable)
    assert [review.result() for review in good] == [["1.py"], ["2.py"]]


def test_a_fetch_that_fills_the_disk_leaves_nothing_behind(origin, tmp_path, monkeypatch):
    head = origin.pull({"a.py": "a = 1\n"})
    full = tmp_path / "bin" / "git"
    full.parent.mkdir()
    full.write_text(
        '#!/bin/sh\nif [ "$3" = fetch ]; then echo data > "$2/objects/pack/tmp_pack_a1"\n'
        f'echo "fatal: write error: No space left on device" >&2; exit 128; fi\nexec {shutil.which("git")} "$@"\n'
    )
    full.chmod(0o755)
    with monkeypatch.context() as patch, pytest.raises(GitUnreachable, match="disk is full"):
        patch.setenv("PATH", str(full.parent))
        origin.changed(head)
    assert not list(origin.folder.rglob("objects"))
    assert origin.changed(head) == ["a.py"]


def test_what_a_killed_fetch_left_is_removed_unless_a_fetch_is_running(origin):
    origin.changed(head := origin.pull({"a.py": "a = 1\n"}))
    [packs] = origin.folder.glob("*/*.git/objects/pack")
    (partial := packs / "tmp_pack_a1").write_text("data")
    with FileLock(packs.parents[2] / "fetching"):
        origin.cache.remove_partial_downloads()
    assert partial.exists()
    origin.cache.remove_partial_downloads()
    assert not partial.exists()
    assert origin.changed(head) == ["a.py"]
