"""Runs diffjury and PR-Agent on the same pull requests, with the same fakes, and prints their figures.

make bench                                                  everything, and the chart
make bench ARGS="--no-peer --rows reviews --sizes 300"      for tuning
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.common.reviewers import Diffjury, Reviewer
from benchmarks.common.server import machine
from benchmarks.peer import environments, measures, network, table
from benchmarks.peer.chart import draw
from benchmarks.peer.measures import SIZES, Figures, Tokenizer
from benchmarks.peer.pr_agent import READ_ALL, REVIEW_ONLY, PrAgent

GROUPS = ("reviews", "burst", "footprint")
CHART = environments.ROOT / "docs" / "images" / "benchmark.png"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("make bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", choices=GROUPS, default=GROUPS, help="measure only these")
    parser.add_argument("--sizes", nargs="+", type=int, choices=SIZES, default=SIZES, help="files in a pull request")
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=3, metavar="1-9", help="of each timing")
    parser.add_argument("--no-peer", action="store_true", help="diffjury alone, and so no ratios and no tokens")
    parser.add_argument("--chart", type=Path, default=CHART, help="where a run of everything draws it")
    parser.add_argument("--prepared", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def measure(reviewer: Reviewer, options: argparse.Namespace, tokens: Tokenizer | None) -> Figures:
    print(f"Measuring {reviewer.program.name}", file=sys.stderr)
    figures: Figures = {}
    if "reviews" in options.rows:
        figures |= measures.reviews(reviewer, options.sizes, options.runs, tokens)
    if "burst" in options.rows:
        figures |= measures.burst(reviewer)
    if "footprint" in options.rows:
        figures |= measures.footprint(reviewer, options.runs)
    return figures


def compare_other_settings(peer: PrAgent, ours: Figures, theirs: Figures) -> None:
    """PR-Agent's tokens when its cap on a prompt is lifted, and when it neither describes nor suggests."""
    for name, settings in (("tokens, all read", READ_ALL), ("tokens, review only", READ_ALL | REVIEW_ONLY)):
        if sizes := [row.key[1] for row in table.ROWS if row.key[0] == name and ("tokens", row.key[1]) in ours]:
            print(f"Measuring pr-agent's {name}", file=sys.stderr)
            counts = measures.tokens_for_each_file(replace(peer, settings=settings), sizes, peer.tokens)
            ours |= {(name, size): ours["tokens", size] for size in sizes}
            theirs |= {(name, size): count for size, count in counts.items()}


def main() -> None:
    options = arguments()
    if not options.prepared:
        if not options.no_peer:
            environments.install_peer()
        environments.install_diffjury()
        network.become_isolated([sys.executable, "-m", __package__, *sys.argv[1:], "--prepared"])

    diffjury, peer = Diffjury(environments.programs("diffjury")), PrAgent(environments.programs("pr-agent"))
    ours, theirs = measure(diffjury, options, None if options.no_peer else peer.tokens), {}
    if not options.no_peer:
        theirs = measure(peer, options, peer.tokens)
        compare_other_settings(peer, ours, theirs)
    print(f"\n{machine()}\n\n{table.markdown(ours, theirs)}")
    if all(row.key in theirs for row in table.ROWS):
        draw(ours, theirs, options.chart)
        print(f"\nThe chart is in {options.chart}")


if __name__ == "__main__":
    main()
