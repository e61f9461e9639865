"""Measures how many known regressions the backtest links to their fix.

    python benchmarks/blame.py CASES.jsonl CLONES

CASES is a file for `diffjury eval`, and CLONES holds each repository as OWNER/NAME. The history of its HEAD is read as
`diffjury backtest` reads it. `--sample N` prints N links chosen at random, with their messages, to be checked.
"""

import argparse
import random
from datetime import datetime
from itertools import groupby
from pathlib import Path

from bot.backtest.history import read_history
from bot.evaluation.cases import load_cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--since", type=datetime.fromisoformat, default="2023-01-01")
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    cases = sorted((case for case in load_cases(options.cases) if case.fix), key=lambda case: case.repository)
    links, linked = [], 0
    for repository, own in groupby(cases, lambda case: case.repository):
        past = read_history(options.clones / repository, "HEAD", None, options.since)
        links += [(repository, commit, fix) for commit in past.commits for fix in past.fixes.get(commit.id, ())]
        fixes = {fix.id for found in past.fixes.values() for fix in found}
        landed = {commit.id for commit in past.commits}
        for case in own:
            # A commit that came with a merge is blamed as that merge.
            found = {fix.id for fix in past.fixes.get(case.head, ())} if case.head in landed else fixes
            linked += case.fix in found
            print(f"{case.id}: {'linked' if case.fix in found else 'NOT LINKED'}")
    print(f"{linked} of {len(cases)} linked, among {len(links):,} links")
    for repository, commit, fix in random.Random(options.seed).sample(links, options.sample):
        print(f"\n===== {repository} {commit.id} {commit.subject}\n{fix.id} {fix.subject}\n{fix.body}")


if __name__ == "__main__":
    main()
