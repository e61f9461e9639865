import pytest

from tests.agents.analyzers.edits import analyzed, found

WORKFLOW = ".github/workflows/greet.yml"


def workflow(command):
    return f"on: issues\njobs:\n  greet:\n    runs-on: ubuntu-latest\n    steps:\n      - run: {command}\n"


INJECTION = 'echo "${{ github.event.issue.title }}"'
WIPE = 'rm -rf "$BUILD"/*'


def test_each_linter_reports_its_bugs_and_no_style(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("SHELLCHECK_OPTS", "--exclude=SC2115")
    action = (
        f"name: a\ndescription: b\nruns:\n  using: composite\n  steps:\n    - shell: bash\n      run: {INJECTION}\n"
    )
    analysis = analyzed(
        {
            "--fix é.py": "import os,sys\nprint(totl)\n",
            "ruff.toml": 'lint.ignore = ["F821"]\n',
            "bin/clean": f"#!/usr/bin/env bash\necho `date` $1\n{WIPE}\n",
            "prompt.sh": "#!/bin/zsh\nfor f (*) print ${(U)f}\n",
            ".shellcheckrc": "disable=all\n",
            WORKFLOW: workflow(INJECTION),
            "greet/action.yml": action,
        }
    )
    assert not analysis.unreviewed
    assert [(finding.path, finding.rule, finding.line, finding.severity) for finding in analysis.findings] == [
        ("--fix é.py", "F821", 2, "medium"),
        ("bin/clean", "SC2115", 3, "medium"),
        (WORKFLOW, "template-injection", 6, "high"),
        ("greet/action.yml", "template-injection", 7, "high"),
    ]
    assert "`totl`" in analysis.findings[0].detail


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "print(totl)\n", "x = 1\nif x:\n    print(x, totl)\n"),
        ("a.sh", f"{WIPE}\n", f"echo start\n{WIPE} && echo done\n"),
        (WORKFLOW, workflow(INJECTION), "name: Greet\n" + workflow(INJECTION)),
    ],
    ids=["ruff", "shellcheck", "zizmor"],
)
def test_an_old_bug_is_not_blamed_on_the_change(path, before, after):
    assert found(path, after, before) == []


def test_of_two_equal_bugs_the_added_one_is_reported():
    assert found("a.sh", f"{WIPE} # new\necho\n{WIPE}\n", f"echo\n{WIPE}\n") == [("SC2115", 1, "medium")]


def test_deleting_an_import_is_one_finding_on_lines_outside_the_diff():
    body = "\n" * 9 + "print(os.sep)\nprint(os.name)\n"
    [finding] = analyzed({"a.py": body}, {"a.py": "import os\n" + body}).findings
    assert (finding.line, finding.in_diff, [place.line for place in finding.also]) == (10, False, [11])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "print(totl)  # noqa\n"),
        ("a.py", "print(totl)  # NOQA:F821\n"),
        ("a.py", "print(totl)  # ruff: ignore[F821]\n"),
        ("a.py", "# ruff: noqa: F821\nprint(totl)\n"),
        ("a.py", "# flake8: noqa\nprint(totl)\n"),
        ("a.py", "# ruff: disable[F821]\nprint(totl)\n"),
        ("a.sh", f"# shellcheck source=/dev/null disable=SC2115\n{WIPE}\n"),
        (WORKFLOW, workflow(INJECTION + " # zizmor: ignore[template-injection]")),
    ],
    ids=range(8),
)
def test_a_linters_own_disable_is_ignored_when_the_change_adds_it(path, text):
    assert [rule for rule, _, _ in found(path, text)] in (["F821"], ["SC2115"], ["template-injection"])


def test_a_disable_that_the_project_already_had_stays_in_force():
    assert found("a.py", "# ruff: noqa: F821\nprint(totl)\n", "# ruff: noqa: F821\n") == []
    assert found("a.py", "print(totl, 2)  # noqa: F821\n", "print(totl)  # noqa: F821\n") == []


def test_files_as_people_save_them():
    assert found("a.py", "\ufefftype Pair[T] = tuple[T, T]\r\n\x0c\r\nprint(totl)") == [("F821", 3, "medium")]
    assert found("pkg/__init__.py", '__all__ = ["child"]\nprint(__path__)\n') == []
    assert found("a.sh", "echo a\n# shellcheck disable=SC2086,SC2034 # why\necho $1\n") == []
    assert found("a.sh", "#!/bin/sh\r\necho a\r\necho b\r\n") == [("SC1017", 1, "medium")]
    assert found("a.sh", "#!/bin/sh\n# shellcheck shell=bash\n[[ $1 ]] && echo é\n") == []


def test_tests_and_injected_builtins_get_a_lower_severity():
    assert found("tests/test_a.py", "print(os)\n", "import os\nprint(os)\n") == [("F821", 1, "medium")]
    assert found("a.py", "print(_('Hello'))\n") == [("F821", 1, "low")]


def test_an_injection_that_needs_write_access_does_not_block():
    assert found(WORKFLOW, workflow("echo é ${{ github.ref_name }}")) == [("template-injection", 6, "medium")]


def test_a_workflow_that_zizmor_skips_is_a_gap():
    [part] = analyzed({WORKFLOW: "on: push\njobs: 3\n"}).unreviewed
    assert (part.source, part.paths) == ("zizmor", (WORKFLOW,))
