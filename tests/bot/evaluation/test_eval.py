import json
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from bot.cli import main
from bot.evaluation.cases import load_cases, open_case
from tests.fakes.github import FakeGitHub
from tests.fakes.model import FakeModel, Flaw, failure

EXAMPLES = Path(__file__).parents[3] / "examples" / "cases"
UNIT = Flaw("auth/login.py", 12, "        lock(user.name, 15 * 60)", "The lock is in milliseconds")
NIT = Flaw("auth/login.py", 1, "from auth.locks import is_locked, lock", "Vague name", severity="low")


@pytest.fixture
def model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def cases(tmp_path):
    for name in ("python-wrong-unit", "clean-rust-checked-index"):
        shutil.copytree(EXAMPLES / name, tmp_path / "cases" / name)
    return tmp_path / "cases"


@pytest.fixture
def run(model, tmp_path):
    def invoke(*arguments, status=0, **env):
        env = model.env | {"COLUMNS": "200", "DIFFJURY_DATA_DIR": str(tmp_path / "data")} | env
        done = CliRunner().invoke(main, ["eval", *map(str, arguments)], env=env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return "\n".join(" ".join(line.split()) for line in done.output.splitlines())

    return invoke


def test_a_run_is_scored_by_case_and_category(run, model, cases):
    model.flaws += [UNIT, NIT]
    shown = run(cases)
    assert "python-wrong-unit request_changes 1 2 1" in shown
    assert "All findings 2 1 50.0% 100.0% 66.7%" in shown
    assert "Posted inline 1 1 100.0% 100.0% 100.0%" in shown
    assert "Category security 0 1 - 100.0%" in shown
    assert "Verdicts right: 2 of 2" in shown
    assert "Clean cases blocked: 0 of 1" in shown


def test_a_failed_case_is_never_clean(run, model, cases):
    model.intercept = lambda call: failure(401, "Bad key")
    for extra in ([], ["--baseline"]):
        shown = run(cases, *extra, status=1)
        assert "clean-rust-checked-index FAILED" in shown
        assert "Verdicts right: 0 of 2" in shown
        assert "Clean cases blocked" not in shown


def test_a_diff_that_does_not_apply_fails_only_its_case(run, cases):
    (cases / "python-wrong-unit/base/auth/login.py").write_text("pass\n")
    shown = run(cases, status=1)
    assert "python-wrong-unit: change.diff cannot be applied" in shown
    assert "clean-rust-checked-index approve" in shown


def test_a_diff_alone_is_a_case(run, model, cases):
    model.flaws.append(UNIT)
    shutil.rmtree(cases / "python-wrong-unit/base")
    assert "All findings 1 1 100.0%" in run(cases / "python-wrong-unit")


def test_requests_are_the_same_from_run_to_run_and_parts_can_be_left_out(run, model, cases):
    model.flaws.append(UNIT)

    def requests(*arguments):
        model.calls.clear()
        run(cases, *arguments)
        return sorted(json.dumps(call.body) for call in model.calls if call.agent != "probe")

    first = requests()
    assert first == requests("--jobs", 1)
    assert any("`duration` milliseconds" in call.prompt for call in model.of("quality"))
    requests("--without", "context", "--without", "tools", "--without", "verifier")
    assert not any("`duration` milliseconds" in c.prompt or c.tools or c.agent == "verifier" for c in model.calls)


def test_a_config_applies_to_every_case(run, model, cases, tmp_path):
    (tmp_path / "rules.yml").write_text("instructions: Mind the units.\n")
    run(cases, "--config", tmp_path / "rules.yml")
    assert [("Mind the units." in call.prompt) for call in model.of("quality")] == [True, True]


def test_the_baseline_is_one_request_and_can_be_compared(run, model, cases, tmp_path):
    model.answers["baseline"] = {"findings": [NIT.finding()]}
    run(cases, "--only", "python-*", "--baseline", "--save", tmp_path / "plain.json")
    assert [call.agent for call in model.calls] == ["baseline"]
    assert f"12 +{UNIT.quote}" in model.calls[0].prompt
    model.flaws.append(UNIT)
    shown = run(cases, "--against", tmp_path / "plain.json")
    assert "Against juror with one plain prompt. Cases in both runs: 1." in shown
    assert "F1, % 0.0 100.0 +100.0" in shown


def test_a_saved_run_is_scored_again_by_a_judge_or_with_new_labels(run, model, cases, tmp_path):
    saved = tmp_path / "run.json"
    model.flaws.append(UNIT)
    run(cases, "--save", saved)
    assert UNIT.title in saved.read_text()
    model.calls.clear()
    for same, score in ((True, "100.0%"), (False, "0.0%")):
        model.script(
            {"pairs": [{"finding": 0, "reference": 0, "same": same}, {"finding": 7, "reference": 0, "same": True}]}
        )
        assert f"All findings 1 1 {score}" in run(cases, "--rescore", saved, "--judge", "arbiter")
    assert [(call.agent, call.model) for call in model.calls] == [("judge", "arbiter")] * 2

    model.intercept = lambda call: failure(401, "Bad key")
    assert "The judge failed" in run(cases, "--rescore", saved, "--judge", "arbiter", status=1)

    labels = cases / "python-wrong-unit/case.yml"
    labels.write_text(labels.read_text().replace("line: 12", "line: 14"))
    assert "All findings 1 1 0.0%" in run(cases, "--rescore", saved, OPENAI_BASE_URL="", OPENAI_API_KEY="")


def test_jsonl_cases_are_read_from_clones(run, model, cases, tmp_path):
    case, clone = cases / "python-wrong-unit", tmp_path / "clones/acme/auth"
    shutil.copytree(case / "base", clone)

    def git(*arguments):
        command = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    for step in (
        ["init"],
        ["add", "."],
        ["commit", "-m", "a"],
        ["apply", case / "change.diff"],
        ["commit", "-am", "b"],
    ):
        git(*step)
    label = {"path": "auth/login.py", "line": 13, "end_line": 13, "category": "defect", "text": "Wrong unit"}
    line = {"id": "a", "repository": "acme/auth", "base": git("rev-parse", "@~"), "head": git("rev-parse", "@")}
    lines = [line | {"expected": [label]}, line | {"id": "b", "repository": "acme/gone", "expected": []}]
    (tmp_path / "cases.jsonl").write_text("\r\n\r\n".join(map(json.dumps, lines)), "utf-8-sig")
    model.flaws.append(UNIT)
    shown = run(tmp_path / "cases.jsonl", "--clones", tmp_path / "clones", status=1)
    assert "Category correctness 1 1 100.0% 100.0%" in shown
    assert "has no clone called acme/gone or gone" in shown


def test_jsonl_cases_are_fetched_and_follow_the_rules_of_their_own_base(run, model, tmp_path):
    with FakeGitHub(tmp_path / "github") as github:
        shop = github.repository("acme", files={"AGENTS.md": "Keep it short.\n"})
        base = shop.git.tip("main")
        heads = [shop.git.commit([f"refs/pull/{n}/head"], [base], {"a.py": f"x = {n}\n"}) for n in (1, 2)]
        shop.git.commit(["refs/heads/main"], [base], {"AGENTS.md": "A later rule.\n"})
        lines = [{"id": head, "repository": "acme/shop", "base": base, "head": head, "expected": []} for head in heads]
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, lines)))
        run(tmp_path / "cases.jsonl", GITHUB_API_URL=github.api_url, GITHUB_TOKEN=github.grant(shop.installation))
        run(tmp_path / "cases.jsonl", "--clones", tmp_path / "github")
    assert [("Keep it short." in call.prompt) for call in model.of("quality")] == [True] * 4


@pytest.mark.parametrize("worth_blocking", [False, True])
def test_a_control_that_a_rare_regression_holds_is_judged(run, model, tmp_path, worth_blocking):
    facts = {"kind": "regression", "trigger": "Six items", "before": "Accepted", "after": "Refused"}
    finding = Flaw("b.py", 1, "limit = 5", severity="medium").finding() | facts
    model.answers["quality"] = {"score": 9, "summary": "", "findings": [finding]}
    model.answers["judge"] = {
        "findings": [{"finding": 1, "names_defect": False, "correct": True, "worth_blocking": worth_blocking}]
    }
    with FakeGitHub(tmp_path / "github") as github:
        shop = github.repository("acme", files={"b.py": "limit = 9\n"})
        base = shop.git.tip("main")
        head = shop.git.commit(["refs/heads/main"], [base], {"b.py": "limit = 5\n"})
    case = {"id": "control", "repository": "acme/shop", "base": base, "head": head}
    (tmp_path / "cases.jsonl").write_text(json.dumps(case))
    report = run(tmp_path / "cases.jsonl", "--clones", tmp_path / "github", "--judge", "arbiter")
    assert f"Controls wrongly held: {int(not worth_blocking)} of 1" in report


@pytest.mark.parametrize("cloned", [False, True])
def test_a_case_is_labelled_by_its_later_fix_and_a_control_by_none(run, model, tmp_path, cloned):
    flawed, padding = "def half(n):\n    return n / 3\n", "import os\n" * 20
    model.flaws += [
        Flaw("a.py", 2, "    return n / 3", "A third is no half"),
        Flaw("b.py", 1, "limit = 5", "The limit is too low"),
    ]
    model.answers["judge"] = {
        "findings": [{"finding": 1, "names_defect": False, "correct": True, "worth_blocking": False}]
    }
    with FakeGitHub(tmp_path / "github") as github:
        shop = github.repository("acme", files={"README.md": "Shop\n"})
        commits = [shop.git.tip("main")]
        for message, files in {
            "Add halves\n\nFor the sale.": {"a.py": flawed},
            "Add a limit": {"b.py": "limit = 5\n"},
            "Move it down": {"a.py": padding + flawed},
            "Divide by two": {"a.py": padding + flawed.replace("3", "2")},
        }.items():
            commits.append(shop.git.commit(["refs/heads/main"], [commits[-1]], files, message=message))
        lines = [
            {"id": "broken", "repository": "acme/shop", "base": commits[0], "head": commits[1], "fix": commits[4]},
            {"id": "control", "repository": "acme/shop", "base": commits[1], "head": commits[2]},
        ]
        (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, lines)))
        arguments = [tmp_path / "cases.jsonl", *(["--clones", tmp_path / "github"] if cloned else [])]
        env = {"GITHUB_API_URL": github.api_url, "GITHUB_TOKEN": github.grant(shop.installation)}

        by_lines = run(*arguments, "--save", tmp_path / "run.json", **env)
        assert "Regressions found: 1 of 1" in by_lines
        assert "Regressions blocked for it: 1 of 1" in by_lines
        assert "Regressions approved: 0 of 1" in by_lines
        assert any("| Add halves\n| For the sale." in call.prompt for call in model.of("quality"))
        assert not any("n / 2" in call.prompt for call in model.calls)

        judged = run(*arguments, "--rescore", tmp_path / "run.json", "--judge", "arbiter", **env)
    assert "Regressions found: 0 of 1" in judged
    assert "Controls wrongly blocked: 1 of 1" in judged
    assert "Blocking findings confirmed: 0 of 2" in judged
    assert sorted("Divide by two" in call.prompt for call in model.of("judge")) == [False, True]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("title: x\n", "case.yml: expected: Field required"),
        ("expected: []\nverdit: approve\n", "verdit"),
        ("expected: [{path: a, line: 3, end_line: 2, text: x}]\n", "end_line is before line"),
        ("expected: [\n", "line 2"),
    ],
)
def test_bad_labels_are_refused_before_any_request(run, model, cases, labels, cause):
    (cases / "python-wrong-unit/case.yml").write_text(labels)
    assert cause in run(cases, status=2)
    assert model.calls == []


def test_other_mistakes_are_refused_before_any_request(run, model, cases, tmp_path):
    assert "Cannot write" in run(cases, "--save", tmp_path / "absent/run.json", status=2)
    assert "is not a saved run" in run(cases, "--against", cases / "python-wrong-unit/case.yml", status=2)
    assert "holds no cases" in run(tmp_path, status=2)
    assert "No model" in run(cases, status=2, OPENAI_BASE_URL="", OPENAI_API_KEY="")
    assert model.calls == []


def test_every_shipped_case_applies_and_labels_a_changed_line():
    for case in load_cases(EXAMPLES):
        with open_case(case, None, None) as source:
            assert ("clean" in case.tags) == (not case.expected), case.id
            for label in case.expected:
                assert label.line in source.change.by_path[label.path].added, case.id
