import itertools
import json
import os
import signal
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

from agents.llm.dialect import ANSWER_TOKENS
from tests.e2e.test_rare_regressions import Regression
from tests.fakes.github import git as fake_git
from tests.fakes.locks import npm_lock
from tests.fakes.model import FakeModel, Flaw, failure
from tests.fakes.product import DIFFJURY

FLAWED = "def net(total, tax):\n    return total + tax\n"
FLAW = Flaw("prices.py", 2, "    return total + tax", "Tax is added")
NIT = Flaw("app/[id].py", 1, "rate = 5", "A magic number", severity="medium")
TOKEN = "ghp_" + "x8Kq2LmZ7vB4nR9tYw3HcJ6dF1gS5aPe0UoI"
PRICES = {"DIFFJURY_MODEL_PRICES": '{"juror": {"input": 1, "output": 1}}'}


@pytest.fixture
def model():
    with FakeModel() as fake:
        fake.flaws += [FLAW, NIT]
        yield fake


@pytest.fixture
def shop(diffjury, tmp_path, monkeypatch):
    """A flawed squash, a merged branch, a commit that moves the flaw down, and its fix: one commit a day."""
    monkeypatch.setattr(fake_git, "CLOCK", itertools.count(1_767_225_600, 86_400))  # from 1 January 2026
    git, main = fake_git.Git(tmp_path / "here"), ["refs/heads/main"]
    root = git.commit(main, [], {"README.md": "Shop\n"})
    flawed = git.commit(main, [root], {"prices.py": FLAWED}, "Add net prices (#1)")
    topic = git.commit(["refs/heads/topic"], [flawed], {NIT.path: "rate = 5\n"})
    merge = git.commit(main, [flawed, topic], {NIT.path: "rate = 5\n"}, "Merge pull request #2 from a/b\n\nAdd rates")
    moved = git.commit(main, [merge], {"prices.py": "import os\n" * 30 + FLAWED}, "Import more\n\nSee #2.")
    mended = {"prices.py": "import os\n" * 30 + FLAWED.replace("+", "-"), "AGENTS.md": "Always subtract tax.\n"}
    fix = git.commit(main, [moved], mended, "Subtract tax (#3)\n\nRegression from #1.")
    return SimpleNamespace(git=git, flawed=flawed, topic=topic, merge=merge, moved=moved, fix=fix)


@pytest.fixture
def backtest(diffjury, shop, model):
    def run(*arguments, status=0):
        done = diffjury("backtest", "--format", "json", *arguments, env=model.env | PRICES)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout)

    return run


def by_commit(report, field):
    return {change["commit"]: change[field] for change in report["changes"]}


def test_each_change_is_reviewed_as_it_stood_and_shown_with_its_fix(backtest, shop, model):
    report = backtest()
    assert by_commit(report, "fixed_by") == {shop.fix: [], shop.moved: [], shop.merge: [], shop.flawed: [shop.fix]}
    assert by_commit(report, "verdict")[shop.flawed] == "request_changes"
    assert by_commit(report, "title")[shop.merge] == "Add rates"
    [finding] = by_commit(report, "findings")[shop.flawed]
    assert (finding["path"], finding["line"], finding["on_fixed_lines"]) == ("prices.py", 2, True)
    early = [call.prompt for call in model.of("quality") if "Add net prices" in call.prompt]
    assert early and not any("subtract" in prompt.lower() or "total - tax" in prompt for prompt in early)

    assert report["usage"]["cost"] == pytest.approx(
        (report["usage"]["input_tokens"] + report["usage"]["output_tokens"]) / 1e6
    )
    assert report["changes_a_month"] == pytest.approx(4 / 5 * 30.4375)
    cost = report["per_change"]["cost"]
    assert cost["month"] == pytest.approx(cost["mean"] * report["changes_a_month"])


def test_block_rates_and_the_lines_that_quiet_noise_hold_true(backtest, shop, tmp_path):
    report = backtest(f"{shop.flawed}^..{shop.merge}")
    rates = {rate["block_on"]: rate["blocked"] for rate in report["block_rates"]}
    assert rates == {"low": 2, "medium": 2, "high": 1, "critical": 0}
    assert by_commit(report, "fixed_by")[shop.flawed] == [shop.fix]
    [noisy] = report["noisy_paths"]
    (tmp_path / "quiet.yml").write_text(noisy["config"])
    assert not backtest(f"{shop.merge}^!", "--config", tmp_path / "quiet.yml")["changes"][0]["findings"]


def test_todays_rules_apply_and_a_merge_is_blamed_for_its_commits(backtest, shop):
    rules = {".diffjury.yml": "verdict: {human_paths: ['app/**']}\n"}
    undo = shop.git.commit(["refs/heads/main"], [shop.fix], rules, f"Undo\n\nThis reverts commit {shop.topic}.")
    report = backtest("--no-model", "--since", "2026-01-03")
    assert by_commit(report, "status") == {undo: "held", shop.fix: "held", shop.moved: "passed", shop.merge: "held"}
    assert by_commit(report, "fixed_by")[shop.merge] == [undo]
    assert report["usage"]["model_calls"] == 0


def test_an_exact_revert_is_held_as_it_would_be_live_and_the_clone_is_not_written_to(backtest, shop, tmp_path):
    main = ["refs/heads/main"]
    flawed = "import os\n" * 30 + FLAWED
    shop.git.commit(main, [shop.fix], {"prices.py": flawed, "AGENTS.md": None}, "Go back")
    before = sorted((tmp_path / "here").rglob("objects/*/*"))
    [change] = backtest("--last", 1)["changes"]
    assert change["status"] == "held" and f"exactly reverts commit {shop.fix[:7]}" in change["reasons"][0]
    assert before and sorted((tmp_path / "here").rglob("objects/*/*")) == before


def test_a_secret_that_a_merged_branch_added_and_removed_holds_the_merge(backtest, shop):
    topic, clean = ["refs/heads/topic"], {"deploy.py": "TOKEN = None\n"}
    leaked = shop.git.commit(topic, [shop.fix], {"deploy.py": f"TOKEN = '{TOKEN}'\n"})
    shop.git.commit(["refs/heads/main"], [shop.fix, shop.git.commit(topic, [leaked], clean)], clean, "Merge topic")
    [change] = backtest("--no-model", "--last", 1)["changes"]
    assert change["status"] == "held" and [finding["path"] for finding in change["findings"]] == ["deploy.py"]


def test_a_bots_bump_of_an_action_needs_no_person_as_it_would_live(backtest, shop):
    main, topic, bot = ["refs/heads/main"], ["refs/heads/topic"], "dependabot[bot]"

    def using(version):
        job = f"  a:\n    runs-on: linux\n    steps:\n      - uses: a/pad@v{version}\n"
        return {".github/workflows/ci.yml": f"on: push\njobs:\n{job}"}

    start = shop.git.commit(main, [shop.fix], using(1))
    squash = shop.git.commit(main, [start], using(2), f"Bump\n\nCo-authored-by: {bot} <a@example.com>", bot)
    merge = shop.git.commit(main, [squash, shop.git.commit(topic, [squash], using(3), author=bot)], using(3))
    helped = shop.git.commit(main, [merge], using(4), "Bump\n\nCo-authored-by: Test <a@example.com>", bot)
    by_hand = shop.git.commit(main, [helped], using(5))
    statuses = by_commit(backtest("--last", 4), "status")
    assert statuses == {squash: "approved", merge: "approved", helped: "held", by_hand: "held"}


def test_nobody_is_advised_to_ignore_a_lock_file(backtest, shop):
    main = ["refs/heads/main"]
    start = shop.git.commit(main, [shop.fix], {"package-lock.json": npm_lock(pad="1.0.0")})
    shop.git.commit(main, [start], {"package-lock.json": npm_lock(host="npm.test", pad="1.0.0")})
    report = backtest("--no-model", "--last", 1)
    assert ([rule["name"] for rule in report["noisy_rules"]], report["noisy_paths"]) == (["lockfile-host"], [])


def test_an_estimate_needs_no_key_and_calls_no_model(diffjury, backtest, model):
    assert backtest("--estimate")["usage"]["cost"] > 0 and not model.calls
    assert "at an unknown price" in diffjury("backtest", "--estimate", env={"DIFFJURY_MODEL": "home-made"}).stdout


def test_a_run_stops_at_its_limit_and_the_next_pays_only_for_the_rest(backtest, model):
    stopped = backtest("--max-tokens", ANSWER_TOKENS + 7_000, "--jobs", 1)  # a call reserves its longest answer
    assert stopped["changes"][0]["verdict"]
    assert stopped["changes"][-1].items() >= {"status": "not reviewed", "verdict": None}.items()
    resumed = backtest()
    assert all(change["verdict"] for change in resumed["changes"]) and len(model.of("quality")) == 4
    newest = stopped["changes"][0]["usage"]
    assert resumed["changes"][0]["usage"] == pytest.approx(newest) and newest["cost"] > 0
    assert stopped["usage"]["model_calls"] + resumed["usage"]["model_calls"] == len(model.calls)


def test_ctrl_c_ends_the_run_and_says_how_to_go_on(shop, model, tmp_path):
    model.gate.clear()
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **model.env}
    with subprocess.Popen([DIFFJURY, "backtest", "--jobs", "1"], env=env, stderr=subprocess.PIPE, text=True) as process:
        model.wait_for_calls()
        process.send_signal(signal.SIGINT)
        said = next(line for line in process.stderr if "Interrupted" in line)
        model.gate.set()
    assert process.returncode == 2 and "Run it again" in said
    assert len(model.of("quality")) <= 1


def test_a_failing_model_is_not_counted_as_a_hold(backtest, model):
    model.intercept = lambda call: failure(401, "Bad key")
    [change] = backtest("--last", 1, status=1)["changes"]
    assert (change["status"], change["verdict"]) == ("failed", None) and change["failure"]


def test_repository_text_stays_text(diffjury, shop, model):
    title = '"><script>alert(1)</script> [red]\x1b[2J'
    shop.git.commit(["refs/heads/main"], [shop.fix], {"a.py": "a = 1\n"}, f"{title}\n\nFixes #2")
    page = diffjury("backtest", "--format", "html", env=model.env).stdout
    assert "&lt;script&gt;" in page and "<script" not in page and "Tax is added" in page and "src=" not in page
    assert "32+     return total - tax" in page
    shown = diffjury("backtest", env=model.env)
    assert "</script> [red]\\x1b[2J" in shown.stdout and "Tax is added (on the fixed lines)" in shown.stdout
    assert "Estimate: about" in shown.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "last Tuesday"], "write a date"),
        (["--since", "2090-01-01"], "no change landed"),
        (["v9..main"], "no commit named v9"),
        (["--estimate", "--no-model"], "nothing to --estimate"),
    ],
)
def test_a_mistake_is_named(diffjury, shop, arguments, cause):
    done = diffjury("backtest", *arguments)
    assert done.exit_code == 2 and cause in done.stderr


def test_a_change_that_a_rare_regression_holds_is_listed_with_it(diffjury, shop, model):
    model.flaws[:] = [replace(Regression(**vars(FLAW)), severity="medium")]
    held = diffjury("backtest", env=model.env).stdout.partition("Held for a rare regression")[2].partition("Blamed")[0]
    assert "Add net prices" in held and FLAW.title in held
