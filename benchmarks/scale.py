"""diffjury alone, between the fakes of `make bench`: in a large repository, and with several workers.

    .venv/bin/python -m benchmarks.scale repository PATH_OF_A_CLONE
    .ci/postgres .venv/bin/python -m benchmarks.scale workers

In the large repository, each pull request takes one source file back to before its last change. The cold one finds no
git cache and no index, and the five warm ones are of other files. The workers, each with its own git cache, share 200
pull requests of three files in ten repositories. The figures are in docs/measurements.md.
"""

import argparse
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path

from agents.files.kinds import is_code, is_sample, is_test
from benchmarks.common.changes import FLAW
from benchmarks.common.reviewers import Diffjury
from benchmarks.common.server import machine, running
from benchmarks.common.testbed import open_pulls, testbed
from tests.databases import postgres_database
from tests.fakes.github import People
from tests.fakes.github.git import Git
from tests.fakes.model import Flaw
from tests.fakes.product import wait_for

HISTORY = 100
WARM_REVIEWS = 5
REPOSITORIES = 10

_ADDED = re.compile(r"^@@ \S+ \+(\d+).*\n(?:-.*\n)*\+(.*\w.*)", re.MULTILINE)


def in_repository(clone: Path) -> None:
    """The first review finds the git cache and the index empty. Each later one is of another file."""
    with testbed(Diffjury()) as on:
        people = People(on.github, on.github.repository("acme", "large"))
        git = people.git
        try:
            git.run("fetch", "--quiet", f"--depth={HISTORY}", clone.resolve().as_uri(), "+HEAD:refs/heads/main")
        except subprocess.CalledProcessError as error:
            raise SystemExit(f"{clone} cannot be fetched from: {error.stderr.decode()}") from None
        git.point("refs/heads/main", git.run("rev-parse", "main").decode().strip())
        print(f"{git.run('ls-tree', '-r', 'main').count(b'blob'):,} files at {git.tip('main')[:7]}")
        for number, (flaw, source) in enumerate(islice(_reverts(git), 1 + WARM_REVIEWS)):
            on.model.flaws = [flaw]
            timing = on.review([people.prepare({flaw.path: source}, title=f"Revert {flaw.path}")])
            print(f"{'warm' if number else 'cold'}: {timing}; {on.server.pss_mb():.0f} MB; {flaw.path}")


def _reverts(git: Git) -> Iterator[tuple[Flaw, bytes]]:
    """Real edits: each takes a source file back to before its last change. The model objects to a line of it."""
    log = git.run("log", "--first-parent", "--diff-filter=M", "--name-only", "-z", "--format=", "main")
    for path in dict.fromkeys(log.decode(errors="replace").split("\0")):
        if is_code(path) and not is_test(path) and not is_sample(path):
            before = git.run("log", "-1", "--format=%H^", "main", "--", path).decode().strip()
            diff = git.run("diff", "--unified=0", "--diff-filter=M", "main", before, "--", path)
            if added := _ADDED.search(diff.decode(errors="replace")):
                yield replace(FLAW, path=path, line=int(added[1]), quote=added[2]), git.read(before, path)


def with_workers(count: int, reviews: int, concurrency: int | None) -> None:
    """`serve` holds the first worker. Each has a git cache of its own, as it would on a machine of its own."""
    with ExitStack() as stack:
        settings = {"DIFFJURY_DATABASE_URL": stack.enter_context(postgres_database())}
        settings |= {"DIFFJURY_WORKER_CONCURRENCY": str(concurrency)} if concurrency else {}
        on = stack.enter_context(testbed(diffjury := Diffjury(settings=settings)))
        folders = (on.folder / f"worker-{number}" for number in range(1, count))
        workers = [stack.enter_context(running([diffjury.program, "worker"], on.env, each)) for each in folders]
        wait_for(lambda: all("Worker started" in worker.log.read_text() for worker in workers), "the workers")
        teams = [on.repository(f"shop-{number}") for number in range(REPOSITORIES)]
        on.review([pull for team in teams for pull in open_pulls(team, 2, 3)])

        lines = [open_pulls(team, reviews // REPOSITORIES, 3) for team in teams]
        pulls = [pull for turn in zip(*lines, strict=True) for pull in turn]
        cpu, idle = sum(worker.cpu_seconds() for worker in workers), _idle_seconds()
        timing = on.review(pulls)
        cpu = timing.cpu_seconds + sum(worker.cpu_seconds() for worker in workers) - cpu
        print(
            f"workers: {count}; {len(pulls)} reviews in {timing.seconds:.0f} s, or {len(pulls) / timing.seconds:.1f}"
            f" a second; {cpu / len(pulls):.2f} CPU seconds each; at most {on.model.most_at_once} model calls at once;"
            f" {(_idle_seconds() - idle) / os.cpu_count():.0f} s idle for each core"
        )


def _idle_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[4]) / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("repository").add_argument("clone", type=Path)
    workers = commands.add_parser("workers")
    workers.add_argument("--counts", nargs="+", type=int, default=(1, 2, 4))
    workers.add_argument("--reviews", type=int, default=200)
    workers.add_argument("--concurrency", type=int, help="jobs at once in each worker, if not the default")
    options = parser.parse_args()
    print(machine())
    if options.command == "repository":
        in_repository(options.clone)
    else:
        for count in options.counts:
            with_workers(count, options.reviews, options.concurrency)


if __name__ == "__main__":
    main()
