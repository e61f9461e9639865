import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.analyzers.taint.interpreter import find_flaws
from agents.files import linter_process, parser_process
from agents.files.parser_process import ParserFailed
from agents.files.syntax import syntax_error
from agents.workflow import stopping
from tests.agents.analyzers.edits import analyzed
from tests.fakes import parsers
from tests.fakes.bad_files import nested_ifs, nested_tables
from tests.fakes.branch import Branch, reasons
from tests.fakes.model import FakeModel
from tests.fakes.product import wait_for

INJECTION = "import os\nfrom flask import request\nos.system('ls ' + request.args['folder'])\n"


def test_a_file_that_aborts_the_parser_is_unread_and_the_others_are_read():
    analysis = analyzed({"deep.py": nested_ifs(), "a.py": INJECTION, "b.py": "totl\n"})
    assert {"a.py", "b.py"} <= {finding.path for finding in analysis.findings}
    assert {part.paths for part in analysis.unreviewed} == {("deep.py",)}


def test_such_a_file_is_held_even_when_the_model_has_read_it():
    with FakeModel() as model:
        review = Branch(model, main={"deep.py": nested_ifs("pass")}).review({"deep.py": nested_ifs()})
        assert any("input()" in call.prompt for call in model.calls if call.agent == "security")
    assert review.verdict.outcome == "hold"
    assert "The parser crashed on this file" in reasons(review)


def test_a_lock_file_that_aborts_its_parser_is_held_and_the_others_are_read():
    with FakeModel() as model:
        review = Branch(model).review({"uv.lock": nested_tables(), "a.py": "x = 1\n"})
    assert (review.verdict.outcome, review.coverage.reviewed) == ("hold", ("a.py",))
    assert "No review of uv.lock. The parser crashed on this file" in reasons(review)


@pytest.mark.parametrize("function", [parsers.spin, parsers.allocate, parsers.sleep])
def test_a_call_past_a_limit_fails_and_the_next_one_works(monkeypatch, function):
    with monkeypatch.context() as patch, pytest.raises(ParserFailed):
        patch.setattr(parser_process, "CPU_SECONDS", 0.1 if function is parsers.spin else 30)
        patch.setattr(parser_process, "WAIT_SECONDS", 0 if function is parsers.sleep else 600)
        function()
    assert syntax_error("a.js", "let a = ;\n") == 1


def test_an_error_in_the_child_is_raised_with_its_traceback():
    with pytest.raises(KeyError) as caught:
        find_flaws("", "cobol")
    assert "find_flaws" in caught.value.__notes__[0]


def test_a_killed_child_or_server_fails_no_file():
    def kill(pid):
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not parsers.is_running(pid), "the process to end")

    kill(server := parsers.process_and_group()[1])
    while (ids := parsers.process_and_group())[1] == server:
        kill(ids[0])
    assert syntax_error("a.js", "let a = ;\n") == 1


def test_slow_calls_delay_no_other_and_end_when_their_review_is_stopped(monkeypatch):
    monkeypatch.setattr(stopping, "CHECK_SECONDS", 0)
    monkeypatch.setattr(parser_process, "QUICK_SECONDS", 0.02)
    checks, closed = [], []

    def checkpoint():
        checks.append(1)
        if closed:
            raise InterruptedError

    def review():
        with stopping.stoppable(checkpoint):
            parsers.sleep()

    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(review) for _ in range(3)]
        while len(checks) < 9:
            time.sleep(0.01)
        assert syntax_error("a.js", "let a = ;\n") == 1
        closed.append(True)
    assert [type(each.exception()) for each in slow] == [InterruptedError] * 3


def test_a_file_that_kills_a_linter_fails_alone(monkeypatch, tmp_path):
    program = tmp_path / "ruff"
    program.write_text(
        f'#!/bin/sh\nfor name; do /usr/bin/grep -qs KILLS -- "$name" && kill -SEGV $$; done\n'
        f'exec {linter_process.locate("ruff")} "$@"\n'
    )
    program.chmod(0o755)
    monkeypatch.setattr(linter_process, "locate", lambda name: str(program))
    analysis = analyzed({"a.py": "totl\n", "b.py": "KILLS = 1\n", "c.py": "x = 1\n", "d.py": "totl\n"})
    assert [finding.path for finding in analysis.findings] == ["a.py", "d.py"]
    assert [part.paths for part in analysis.unreviewed] == [("b.py",)]


def test_a_machine_without_shellcheck_says_so_and_holds_nothing(monkeypatch):
    monkeypatch.setattr(linter_process.shutil, "which", lambda name, path: None)
    analysis = analyzed({"clean.sh": 'rm -rf "$BUILD"/*\n'})
    assert not analysis.unreviewed
    assert list(map(str, analysis.notes)) == ["This machine has no shellcheck, so it did not check clean.sh."]
