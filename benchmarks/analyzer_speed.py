"""Time the analyzers beside Bandit on the same Python files, and time masking.

    python benchmarks/analyzer_speed.py FOLDER --bandit PATH/TO/bandit

The change adds the first 30 Python files under FOLDER, whole. They are read and never run. Bandit belongs in an
environment of its own. The analyzers are timed inside a running process, as a worker runs them, so Bandit's time is
also given less what it takes to start. CPU time includes child processes.
"""

import argparse
import difflib
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from agents.analyzers import analyze
from agents.secrets import mask_change
from bot.diffs import ChangeSource, from_patch
from config import RepoConfig

ROUNDS = 7


class Time(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.3f} s, {self.cpu:.3f} s of CPU"


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def median_time(work: Callable[[], object]) -> Time:
    times = []
    for _ in range(ROUNDS):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        times.append(Time(time.perf_counter() - wall, cpu_seconds() - cpu))
    return Time(*map(statistics.median, zip(*times, strict=True)))


def adding(texts: Mapping[str, str]) -> ChangeSource:
    diffs = (
        difflib.unified_diff([], text.removesuffix("\n").split("\n"), "/dev/null", f"b/{name}", lineterm="")
        for name, text in texts.items()
    )
    return from_patch("".join(f"{line}\n" for diff in diffs for line in diff).encode())


def time_analyzers(texts: Mapping[str, str]) -> Time:
    source = adding(texts)

    def work() -> None:
        analysis = analyze(source.change.files, source.workspace, RepoConfig(), "en")
        if analysis.unreviewed or analysis.notes:
            sys.exit(f"Not every file was read whole: {analysis.unreviewed} {analysis.notes}")

    return median_time(work)


def time_bandit(bandit: Path, paths: list[Path]) -> Time:
    command: list[str | Path] = [bandit, "--quiet", "--exit-zero", "--format=json", *paths]
    return median_time(lambda: subprocess.run(command, capture_output=True, check=True))


def small_module(n: int) -> str:
    return "\n\n".join(
        f"def total_{n}_{k}(items):\n    return sum(item.price * {k} for item in items)\n" for k in range(5)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bandit", type=Path, required=True)
    arguments = parser.parse_args()
    paths = [path for path in sorted(arguments.folder.rglob("*.py")) if path.stat().st_size][:30]
    texts = {str(path.relative_to(arguments.folder)): path.read_text("utf-8") for path in paths}
    lines = sum(text.count("\n") for text in texts.values())

    ours, theirs = time_analyzers(texts), time_bandit(arguments.bandit, paths)
    with NamedTemporaryFile(suffix=".py") as empty:
        start = time_bandit(arguments.bandit, [Path(empty.name)])
    print(f"{len(texts)} files, {lines:,} lines; median of {ROUNDS} rounds")
    print(f"analyzers: {ours}\nBandit: {theirs}\nBandit on an empty file: {start}")
    print(f"share of Bandit's time: {ours.wall / theirs.wall:.2f}, of its CPU: {ours.cpu / theirs.cpu:.2f}")
    print(f"share of its CPU less its start: {ours.cpu / (theirs.cpu - start.cpu):.2f}")
    print(f"300 small files: {time_analyzers({f'shop/m{n}.py': small_module(n) for n in range(300)})}")

    copies = -(-100_000 // lines)
    large = adding({f"{n}/{name}": f"# {n}\n{text}" for n in range(copies) for name, text in texts.items()}).change
    print(f"masking {copies * lines:,} lines: {median_time(lambda: mask_change(large))}")


if __name__ == "__main__":
    main()
