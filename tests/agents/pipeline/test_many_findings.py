"""Thousands of findings in one file. Comparing each with every other would take these tests minutes."""

import pytest

from agents.findings import tracking
from agents.workflow import stopping
from tests.fakes.branch import Branch

HEADER = "import os\nfrom flask import request\n"
INJECTION = "os.system('ls ' + request.args['folder'])\n"


def test_findings_on_like_lines_keep_their_own_ids_from_push_to_push():
    branch, code = Branch(), HEADER + "".join(f"def list_{n}():\n    {INJECTION}" for n in range(1200))
    first = branch.review({"shop/views.py": code})
    assert len({finding.id for finding in first.findings}) == 1200
    second = Branch(history=branch.history).review({"shop/views.py": "import sys\n" + code})
    assert {(f.id, f.line - 1) for f in second.findings} == {(f.id, f.line) for f in first.findings}


def test_the_ids_for_one_quote_never_run_out():
    ids = tracking._ids_from("000000")
    assert len({next(ids) for _ in range(20_000)}) > 19_900


def test_a_review_that_is_no_longer_wanted_stops_between_files(monkeypatch):
    monkeypatch.setattr(stopping, "CHECK_SECONDS", 0)
    branch = Branch()

    def checkpoint():
        if any(span.name == "analyzers" for span in branch.trace.spans):
            raise KeyboardInterrupt

    with stopping.stoppable(checkpoint), pytest.raises(KeyboardInterrupt):
        branch.review({"shop/views.py": HEADER + INJECTION})
    assert (branch.trace.spans[-1].name, branch.trace.spans[-1].error) == ("analyzers", "KeyboardInterrupt")
