"""Replay ordinary commits through a review without a model, and count false alarms, crashes and lost files.

    python benchmarks/commits.py REPOSITORY... [--last 200]

Each REPOSITORY is a clone, bare or not. Its code is read and never run. Every finding is printed, to be read.
The exit status is 1 if a review crashed or lost a file.
"""

import argparse
import os
import subprocess
import sys
import traceback
from collections import Counter
from pathlib import Path

from agents import review_change
from bot.diffs import from_local
from config import RepoConfig

COLUMNS = ("commits", "files", "findings", "blocked", "crashed", "failed files", "unaccounted files")


def git(repository: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True).stdout


def replay(repository: Path, commit: str) -> Counter[str]:
    source = from_local(repository, f"{commit}^!")
    review = review_change(source.change, source.workspace, RepoConfig())
    coverage, blocked = review.coverage, review.verdict.outcome == "request_changes"
    for finding in review.findings:
        place = f"{finding.path}:{finding.line}"
        print(f"{'BLOCKED ' * blocked}{commit[:10]} {finding.severity} {finding.rule} {place} {finding.quote[:100]!r}")
    for part in coverage.unreviewed:
        print(f"FAILED {commit[:10]} {part.cause} {part.paths}")

    # Git's own list is the measure, so that a file which the diff reader lost counts too.
    names = git(repository, "diff-tree", "-r", "-z", "--name-only", "--no-renames", f"{commit}^", commit)
    changed = {os.fsdecode(name) for name in names.split(b"\0") if name}
    ends = Counter([*coverage.reviewed, *(skip.path for skip in coverage.skipped), *coverage.failed])
    accounted = {name for file in source.change.files if ends[file.path] == 1 for name in file.names}
    return Counter(
        {
            "files": len(source.change.files),
            "findings": len(review.findings),
            "blocked": int(blocked),
            "failed files": len(coverage.failed),
            "unaccounted files": len(changed - accounted),
        }
    )


def measure(repository: Path, last: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    commits = git(repository, "rev-list", "--no-merges", "--min-parents=1", f"--max-count={last}", "HEAD")
    for commit in commits.decode().split():
        counts["commits"] += 1
        try:
            counts += replay(repository, commit)
        except Exception:  # noqa: BLE001 - a crash is one of the things measured
            print(f"CRASHED {commit}\n{traceback.format_exc()}")
            counts["crashed"] += 1
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--last", type=int, default=200, help="how many commits of each, merges aside")
    arguments = parser.parse_args()
    rows = {str(repository): measure(repository, arguments.last) for repository in arguments.repositories}
    rows["all"] = total = sum(rows.values(), Counter[str]())
    for name, counts in rows.items():
        print(f"{name}: " + ", ".join(f"{counts[column]} {column}" for column in COLUMNS))
    return int(total["crashed"] + total["unaccounted files"] > 0)


if __name__ == "__main__":
    sys.exit(main())
