"""How fast a change is read: from the git cache over HTTP, in a burst, and at ten times the size.

python -m benchmarks.reading
"""

import resource
import statistics
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.diffs import GitCache, from_local, from_patch
from tests.fakes.github import FakeGitHub
from tests.fakes.github.git import Git

LATENCY = 0.05


def modules(count: int, edit: int = 0) -> dict[str, str]:
    """Source files of 100 lines each. An edit changes every sixth line."""
    return {
        f"package_{number // 50}/module_{number}.py": "".join(
            f"RATE_{number}_{line} = {0 if line % 6 else edit}\n" for line in range(100)
        )
        for number in range(count)
    }


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def cpu_seconds(work: Callable[[], object]) -> float:
    """CPU time, including git's."""

    def spent() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    started = spent()
    work()
    return spent() - started


def peak_mb(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def fetching(folder: Path) -> None:
    with FakeGitHub(folder / "github") as github:
        repository = github.repository("acme", files=modules(5000))
        git, calls = repository.git, repository.installation.calls
        token, url = github.grant(repository.installation), f"{github.origin}/{repository.full_name}.git"
        heads = [git.commit([f"refs/pull/{n}/head"], [git.tip("main")], modules(3, n + 1)) for n in range(210)]
        cache, github.latency = GitCache(folder / "cache", 1000), LATENCY

        def read(number: int) -> None:
            where = {"number": number, "head": heads[number], "base_ref": "main", "default_branch": "main"}
            with cache.open("1/1", url, token, **where) as source:
                assert len(source.change.files) == 3

        print(f"3 files of 5,000, cold: {seconds(lambda: read(0)):.2f} s")
        calls.clear()
        warm = statistics.median(seconds(lambda number=number: read(number)) for number in range(1, 10))
        print(f"3 files of 5,000, warm: {warm:.2f} s, {len(calls) / 9:g} requests")
        calls.clear()
        with ThreadPoolExecutor(32) as pool:
            burst = seconds(lambda: list(pool.map(read, range(10, 210))))
        print(f"200 of those, 32 at a time: {burst:.1f} s, {sum('info/refs' in call.route for call in calls)} fetches")


def scaling(folder: Path, count: int) -> None:
    git = Git(folder / f"{count}.git")
    base = git.commit(["refs/heads/main"], [], modules(count))
    diff = git.diff(base, git.commit(["refs/heads/topic"], [base], modules(count, 1)))
    readers = {"git": lambda: from_local(git.folder, "main...topic"), "a diff file": lambda: from_patch(diff)}
    for name, read in readers.items():
        best = min(cpu_seconds(read) for _ in range(3))
        print(f"{count:,} files, {count * 34:,} changed lines, from {name}: {best:.2f} CPU s, {peak_mb(read):.1f} MB")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        fetching(Path(scratch))
        for size in (300, 3000):
            scaling(Path(scratch), size)
