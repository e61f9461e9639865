"""Realistic application code. In each sample, the word `flaw` marks every line that must be reported."""

import re
from pathlib import Path

import pytest

from tests.agents.analyzers.taint.changes import added

SAMPLES = sorted(Path(__file__).with_name("samples").iterdir())


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.stem)
def test_exactly_the_marked_lines_are_reported(sample, ending):
    lines = sample.read_text().split("\n")
    marks = ((number, re.search(r"(?:#|//) flaw (\S+) (\w+)", line)) for number, line in enumerate(lines, 1))
    findings = added(sample.stem, ending.join(lines))
    assert [(finding.line, finding.rule, finding.severity) for finding in findings] == [
        (number, *mark.groups()) for number, mark in marks if mark
    ]


@pytest.mark.parametrize(("resolve", "lines"), [("", [2]), ("os.path.realpath", [])])
def test_a_prefix_check_validates_only_a_path_that_was_resolved(resolve, lines):
    source = f"""def download(request):
    path = {resolve}(os.path.join(ROOT, request.GET["name"]))
    if path.startswith(ROOT):
        return open(path)"""
    assert [finding.line for finding in added("views.py", source)] == lines
