"""Code as applications write it. Each sample says, after the word `flaw`, all that is to be found in it."""

import re
from pathlib import Path

import pytest

from tests.agents.analyzers.code.changes import added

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
