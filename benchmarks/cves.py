"""Count the real CVEs that the analyzers find, among those of the OpenSSF CVE Benchmark whose kind a rule covers.

    python benchmarks/cves.py ossf-cve-benchmark CLONES [--list tuning|held-out]

CLONES is a folder of git clones named OWNER+NAME. A CVE whose commit is not there is left out. Each flawed file is
added whole, and is read and never run. A CVE is found when a finding in the file has its CWE, and is at its line when
that finding or its sink is within two lines of the label. A hash of the repository's name decides whether a CVE may be
used to tune the rules, or is held out.
"""

import argparse
import difflib
import hashlib
import json
import re
import subprocess
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from agents.analyzers import analyze, taint
from agents.types.finding import Finding
from bot.diffs import from_patch
from config import RepoConfig
from config.fields import Severity

HALVES = ("tuning", "held-out")
MAX_DISTANCE = 2
PROTOTYPE_POLLUTION = 915
"""No rule covers it, but the benchmark also labels it with every injection that it could lead to."""
SAME_KIND = {338: 330}


class Case(NamedTuple):
    name: str
    half: str
    cwes: frozenset[int]
    places: Sequence[tuple[str, int]]
    files: dict[str, str]


def read_cases(benchmark: Path, clones: Path) -> Iterator[Case]:
    covered = {rule.cwe for rule in taint.rules()}
    for path in sorted(benchmark.glob("CVEs/*.json")):
        entry = json.loads(path.read_bytes())
        cwes = frozenset(SAME_KIND.get(number := int(cwe[4:]), number) for cwe in entry.get("CWEs", ()))
        if PROTOTYPE_POLLUTION in cwes or cwes.isdisjoint(covered):
            continue
        clone = clones / "+".join(entry["repository"].removesuffix(".git").split("/")[-2:])
        before = entry["prePatch"]
        places = [(flaw["location"]["file"], flaw["location"]["line"]) for flaw in before.get("weaknesses", ())]
        files = {name: text for name, _ in places if (text := read_file(clone, before["commit"], name))}
        if files:
            yield Case(entry["CVE"], HALVES[hashlib.sha256(clone.name.encode()).digest()[0] % 2], cwes, places, files)


def read_file(clone: Path, commit: str, path: str) -> str:
    shown = subprocess.run(["git", "-C", clone, "show", f"{commit}:{path}"], capture_output=True, check=False)
    return shown.stdout.decode(errors="replace")


def findings_in(case: Case) -> Sequence[Finding]:
    diffs = (
        difflib.unified_diff([], text.split("\n"), "/dev/null", f"b/{path}", lineterm="")
        for path, text in case.files.items()
    )
    source = from_patch("".join(f"{line}\n" for diff in diffs for line in diff).encode())
    return analyze(source.change.files, source.workspace, RepoConfig(), "en").findings


def is_at_label(finding: Finding, case: Case) -> bool:
    sinks = re.findall(r"(?:reach(?:es)?|secret on) line (\d+)", finding.detail)
    return any(
        finding.path == path and abs(line - labelled) <= MAX_DISTANCE
        for path, labelled in case.places
        for line in (finding.line, *map(int, sinks))
    )


def score(case: Case) -> Counter[str]:
    findings = findings_in(case)
    # A line has one finding, whose text names any second flaw.
    titles = [rule.title for rule in taint.rules() if rule.cwe in case.cwes]
    hits = [finding for finding in findings if any(title in finding.title + finding.detail for title in titles)]
    return Counter(
        {
            "CVEs": 1,
            "found": int(bool(hits)),
            "at their line": int(any(is_at_label(hit, case) for hit in hits)),
            "high or critical": int(any(hit.severity.reaches(Severity.HIGH) for hit in hits)),
            "findings in all": len(findings),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--list", choices=HALVES, help="print the result of each CVE in this half")
    arguments = parser.parse_args()
    totals = {half: Counter[str]() for half in (*HALVES, "all")}
    for case in read_cases(arguments.benchmark, arguments.clones):
        counts = score(case)
        totals[case.half].update(counts)
        totals["all"].update(counts)
        if case.half == arguments.list:
            print(case.name, "found" if counts["found"] else "not found", sorted(case.cwes), *case.places)
    for half, counts in totals.items():
        print(f"{half}: " + ", ".join(f"{count} {column}" for column, count in counts.items()))


if __name__ == "__main__":
    main()
