"""Score the analyzers on the OWASP Benchmark: the true positive rate less the false positive rate.

    python benchmarks/owasp.py BenchmarkPython BenchmarkJava [--wrong CATEGORY]

Each argument is a checkout. Its cases are read and never run. They are added by a diff and go through the analyzers
as a pull request's files do. A case is flagged when a finding in its file has its CWE.
"""

import argparse
import csv
import difflib
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from agents.analyzers import analyze
from agents.types.finding import Finding
from bot.diffs import from_patch
from config import RepoConfig
from config.fields import Severity

SUFFIXES = (".py", ".java")
FILES_IN_A_CHANGE = 100


class Case(NamedTuple):
    path: Path
    category: str
    flawed: bool
    cwe: int


def read_cases(checkout: Path) -> list[Case]:
    paths = {path.stem: path for path in checkout.glob("**/testcode/*") if path.suffix in SUFFIXES}
    lists = sorted(checkout.glob("expectedresults-*.csv"))
    if not lists:
        sys.exit(f"{checkout} has no expectedresults-*.csv, so it is not a checkout of an OWASP Benchmark")
    rows = [row for row in csv.reader(lists[-1].read_text().splitlines()) if row and not row[0].startswith("#")]
    return [Case(paths[name], category, flawed == "true", int(cwe)) for name, category, flawed, cwe, *_ in rows]


def findings_in(cases: Sequence[Case]) -> Iterable[Finding]:
    for start in range(0, len(cases), FILES_IN_A_CHANGE):
        diffs = (
            difflib.unified_diff(
                [], case.path.read_text("utf-8").split("\n"), "/dev/null", f"b/{case.path.name}", lineterm=""
            )
            for case in cases[start : start + FILES_IN_A_CHANGE]
        )
        source = from_patch("".join(f"{line}\n" for diff in diffs for line in diff).encode())
        analysis = analyze(source.change.files, source.workspace, RepoConfig(), "en")
        if analysis.unreviewed:
            sys.exit(f"Not every case was read: {analysis.unreviewed}")
        yield from analysis.findings


def flagged_by(findings: Iterable[Finding], cases: Sequence[Case]) -> set[Case]:
    found = {(finding.path, finding.cwe) for finding in findings}
    return {case for case in cases if (case.path.name, case.cwe) in found}


def report(name: str, cases: Sequence[Case], flagged: set[Case]) -> float:
    flawed, safe = ([case in flagged for case in cases if case.flawed is wanted] for wanted in (True, False))
    true, false = (100 * sum(hits) / max(1, len(hits)) for hits in (flawed, safe))
    print(
        f"{name:18} true {sum(flawed):4}/{len(flawed):<4} {true:5.1f}%   "
        f"false {sum(safe):4}/{len(safe):<4} {false:5.1f}%   score {true - false:5.1f}"
    )
    return true - false


def measure(checkout: Path, wrong: str | None) -> None:
    cases = read_cases(checkout)
    findings = list(findings_in(cases))
    flagged = flagged_by(findings, cases)
    print(checkout)
    categories = sorted({case.category for case in cases})
    scores = [report(name, [case for case in cases if case.category == name], flagged) for name in categories]
    report("all", cases, flagged)
    report("high or critical", cases, flagged_by((f for f in findings if f.severity.reaches(Severity.HIGH)), cases))
    print(f"mean of the categories' scores: {sum(scores) / len(scores):.1f}\n")
    for case in cases:
        if case.category == wrong and case.flawed != (case in flagged):
            print("not found" if case.flawed else "false alarm", case.path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--wrong", metavar="CATEGORY", help="list this category's misses and false alarms")
    arguments = parser.parse_args()
    for checkout in arguments.checkouts:
        measure(checkout, arguments.wrong)


if __name__ == "__main__":
    main()
