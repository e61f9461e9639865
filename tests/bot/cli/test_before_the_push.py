import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.fakes.model import FakeModel, Flaw, failure
from tests.fakes.product import DIFFJURY

CLEAN = "def net(total, tax):\n    return total - tax\n"
FLAWED = CLEAN.replace("-", "+")
FLAW = Flaw("prices.py", 2, "    return total + tax", "Tax is added")
INJECTION = (
    "from flask import request\n\n\ndef find(db):\n"
    "    return db.execute(f\"SELECT * FROM users WHERE name = '{request.args['name']}'\")\n"
)


def git(*arguments, check=True):
    path = f"{Path(DIFFJURY).parent}:{os.environ['PATH']}"
    command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
    return subprocess.run(command, check=check, capture_output=True, env={"PATH": path, "HOME": str(Path.cwd().parent)})


def stage(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    git("add", *files)


def commit(files):
    stage(files)
    git("commit", "-m", "Change")


@pytest.fixture(autouse=True)
def repository(diffjury):
    git("init", "-b", "main")


@pytest.fixture
def model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def staged(diffjury):
    def review(*options, env=None):
        return json.loads(diffjury("review", "--staged", "--format", "json", *options, env=env).stdout)

    return review


def test_only_what_is_staged_is_reviewed_even_before_the_first_commit(staged):
    stage({"users.py": INJECTION})
    Path("users.py").write_text(CLEAN)
    Path("later.py").write_text(INJECTION)
    git("add", "-N", "later.py")
    review = staged()
    assert (review["verdict"], review["coverage"]["reviewed"]) == ("request_changes", ["users.py"])


def test_earlier_commits_are_left_out_and_the_rest_of_the_file_is_seen(staged):
    commit({"users.py": INJECTION.replace("db.execute", "print")})
    git("switch", "-c", "topic")
    commit({"old.py": INJECTION})
    stage({"users.py": INJECTION})
    assert [finding["path"] for finding in staged()["findings"]] == ["users.py"]


def test_a_merge_of_the_default_branch_is_not_blamed_for_what_it_brings_in(diffjury, staged):
    commit({"prices.py": CLEAN})
    git("branch", "topic")
    commit({"prices.py": FLAWED, "users.py": INJECTION})
    git("switch", "topic")
    commit({"prices.py": CLEAN.replace("-", "*")})
    git("merge", "main", check=False)
    assert "conflicts" in diffjury("review", "--staged").stderr
    stage({"prices.py": CLEAN})
    assert staged()["coverage"]["reviewed"] == ["prices.py"]


def test_the_hook_stops_a_flaw_in_commit_all_and_lets_a_hold_through():
    commit({"users.py": CLEAN})
    [definition] = yaml.safe_load((Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text())
    hook = Path(".git/hooks/pre-commit")
    hook.write_text(f"#!/bin/sh\nexec {definition['entry']}\n")
    hook.chmod(0o755)
    Path("users.py").write_text(INJECTION)
    stopped = git("commit", "-am", "Find users", check=False)
    assert stopped.returncode and b"SQL injection" in stopped.stderr
    stage({"CODEOWNERS": "* @ada\n"})
    assert git("commit", "-m", "Name an owner", check=False).returncode == 0


def test_an_unchanged_file_is_not_paid_for_twice_and_keeps_its_finding(staged, model):
    model.flaws.append(FLAW)
    stage({"prices.py": FLAWED, "limits.py": "LIMIT = 1\n"})
    first = staged(env=model.env)
    again = staged(env=model.env)
    assert (again["findings"], again["usage"]["model_calls"]) == (first["findings"], 0)

    def readings():
        return "".join(str(call.body) for call in model.calls if call.agent in ("quality", "security"))

    model.calls.clear()
    stage({"limits.py": "LIMIT = 2\n"})
    assert staged(env=model.env)["findings"] == first["findings"]
    assert "LIMIT = 2" in readings() and "total + tax" not in readings()
    staged("--no-cache", env=model.env)
    assert "total + tax" in readings()


def test_no_cache_writes_nothing_and_a_failure_is_not_kept(staged, model, tmp_path):
    stage({"prices.py": CLEAN})
    staged("--no-cache", env=model.env)
    assert not [*tmp_path.rglob("*.sqlite")]
    model.answers["quality"] = failure(401)
    assert staged(env=model.env)["verdict"] == "hold"
    del model.answers["quality"]
    assert staged(env=model.env)["verdict"] == "approve"


def test_a_review_goes_on_where_the_cache_cannot_be_written(diffjury, model):
    stage({"prices.py": CLEAN})
    done = diffjury("review", "--staged", env=model.env | {"DIFFJURY_DATA_DIR": "prices.py/data"})
    assert done.exit_code == 0 and "The cache" in done.stderr


@pytest.mark.parametrize(("merged", "given", "status"), [("[]", "[deps/]", 0), ("[deps/]", "[]", 3)])
def test_the_given_config_says_what_counts_toward_the_limits(diffjury, monkeypatch, merged, given, status):
    monkeypatch.setattr("bot.diffs.source.MAX_LINES", 50)
    commit({".diffjury.yml": f"ignore: {merged}\n"})
    stage({"deps/table.py": "N = 1\n" * 60, "prices.py": CLEAN})
    Path("rules.yml").write_text(f"ignore: {given}\n")
    assert diffjury("review", "--staged", "--no-model", "--config", "rules.yml").exit_code == status


def test_a_subfolders_config_is_given_for_the_root_with_its_human_paths(diffjury):
    commit({"pay/.diffjury.yml": "verdict: {human_paths: [/keys/]}\n", ".diffjury.yml": ""})
    assert 'verdict: {"human_paths": ["pay/keys/"]}' in diffjury("config", "check").stderr
