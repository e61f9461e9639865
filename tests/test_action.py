"""The Action's shell steps, run as a runner would run them, against the fake GitHub."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass

import pytest
import yaml

from tests.fakes.installing import FOR_PIP, ROOT, snapshot, traps, write
from tests.fakes.model import FakeModel, Flaw

ACTION = yaml.safe_load((ROOT / "deploy/action/action.yml").read_text())
WORKFLOW = yaml.safe_load((ROOT / "deploy/action/example-workflow.yml").read_text())
SET_UP_PYTHON, INSTALL, REVIEW = ACTION["runs"]["steps"]
JOB = WORKFLOW["jobs"]["diffjury"]
RERUN_JOBS = yaml.safe_load((ROOT / "deploy/action/example-rerun-workflow.yml").read_text())["jobs"]
[RERUN], [AFTER_FORCED_PUSH] = RERUN_JOBS["rerun"]["steps"], RERUN_JOBS["base-rewritten"]["steps"]
FAKE_GH = """#!/bin/bash
case "$1 $2" in
  "api repos/acme/shop/collaborators/ada/permission") echo "$PERMISSION" ;;
  "api repos/acme/shop/pulls/7") echo abc123 ;;
  "api repos/acme/shop/actions/workflows/diffjury.yml/runs?event=pull_request_target&head_sha=abc123") echo "$RUN" ;;
  "pr list") [[ $4 == main ]] && echo abc123 ;;
  "run watch") [[ $3 == "$RUN" && $CONCLUSION == success ]] ;;
  "run rerun") echo "rerun $3" ;;
  *) exit 9 ;;
esac
"""
CODE = {"prices.py": "def net(total, tax):\n    return total + tax\n"}


def expand(value, context):
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: str(context[found[1]]), value)


def run_step(step, context, env):
    env = env | {name: expand(value, context) for name, value in step["env"].items()}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    folder = expand(step["working-directory"], context)
    return subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def states(pull):
    return [review.state for review in pull.reviews]


@dataclass
class Job:
    status: int
    log: str
    output: str
    summary: str


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    context = {
        "runner.temp": tmp_path_factory.mktemp("runner temp"),
        "github.action_path": snapshot(tmp_path_factory.mktemp("action")) / "deploy/action",
        "steps.python.outputs.python-path": sys.executable,
    }
    done = run_step(INSTALL, context, FOR_PIP)
    assert done.returncode == 0, done.stdout
    return context


@pytest.fixture
def model():
    with FakeModel() as fake:
        yield fake


@pytest.fixture
def job(runner, people, model, tmp_path):
    """With the example's permissions, after a careless step has put the pull request's files on Python's path."""
    github, workspace = people.github, tmp_path / "workspace"
    write(workspace, traps(tmp_path / "sprung"))
    permissions = {name.replace("-", "_"): level for name, level in JOB["permissions"].items()}
    token = github.grant(people.repository.installation, "github-actions[bot]", permissions, [people.repository])

    def run(pull, association="MEMBER", attempt=1, private="false", event="pull_request_target", **given):
        url = f"{people.repository.page}/pull/{pull.number}" if pull else ""
        context = runner | {"github.token": token, "github.event.pull_request.html_url": url}
        context |= {"github.event.repository.private": private, "github.event.pull_request.user.type": "User"}
        context |= {"github.event.pull_request.author_association": association}
        inputs = {name: expand(spec.get("default", ""), context) for name, spec in ACTION["inputs"].items()}
        inputs |= {"base-url": model.url, "model": "juror"} | {name.replace("_", "-"): given[name] for name in given}
        write(tmp_path, {"output": "", "summary": ""})
        env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(workspace), "GITHUB_API_URL": github.api_url}
        env |= {"GITHUB_OUTPUT": str(tmp_path / "output"), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
        env |= {"GITHUB_RUN_ATTEMPT": str(attempt), "GITHUB_EVENT_NAME": event}
        done = run_step(REVIEW, context | {f"inputs.{name}": value for name, value in inputs.items()}, env)
        assert token not in done.stdout and not (tmp_path / "sprung").exists()
        return Job(done.returncode, done.stdout, *((tmp_path / name).read_text() for name in ("output", "summary")))

    return run


def test_nothing_is_checked_out_and_no_expression_reaches_a_shell():
    assert [step["uses"] for step in JOB["steps"]] == ["OWNER/diffjury/deploy/action@COMMIT"]
    assert SET_UP_PYTHON["uses"].startswith("actions/setup-python@")
    for step in (INSTALL, REVIEW):
        assert step["working-directory"] == "${{ runner.temp }}" and "${{" not in step["run"]


@pytest.mark.packaging
def test_a_flaw_fails_the_job_until_it_is_mended(job, people, model, tmp_path):
    model.flaws.append(Flaw("prices.py", 2, "    return total + tax", "Tax is added", detail="x\n::error::obeyed"))
    pull = people.prepare(CODE | traps(tmp_path / "sprung"))
    first = job(pull)
    assert (first.status, first.output, states(pull)) == (1, "verdict=request_changes\n", ["CHANGES_REQUESTED"])
    assert "Tax is added" in first.summary and "obeyed" not in first.log

    ungated = job(pull, gate="False")
    assert (ungated.status, ungated.output, states(pull)) == (0, first.output, ["CHANGES_REQUESTED"])

    people.push(pull, {"prices.py": CODE["prices.py"].replace("+", "-")})
    last = job(pull)
    assert (last.status, last.output) == (0, "verdict=approve\n")
    assert states(pull) == ["DISMISSED", "COMMENTED"]  # by default, Actions may not approve


@pytest.mark.packaging
def test_a_fork_waits_for_a_person_and_then_for_a_rerun(job, people):
    pull = people.prepare(CODE, fork=True)
    held = job(pull)
    assert (held.status, held.output) == (3, "verdict=hold\n")
    people.approve(pull, "writer")
    assert job(pull).status == 0


@pytest.mark.packaging
def test_an_outsider_spends_no_tokens_and_clears_no_finding_until_a_writer_reruns_the_job(job, people, model):
    model.flaws.append(Flaw("prices.py", 2, "    return total + tax", "Tax is added"))
    pull = people.prepare(CODE, fork=True, author="stranger")
    held = job(pull, "NONE")
    assert (held.status, model.calls) == (3, []) and "re-run the job" in held.summary
    assert job(pull, "NONE", attempt=2).status == 1

    paid = len(model.calls)
    assert (job(pull, "NONE").status, len(model.calls)) == (1, paid)
    for allowed in ({"review_outsiders": "true"}, {"private": "true"}):
        model.calls.clear()
        job(pull, "NONE", **allowed)
        assert model.of("security")


@pytest.mark.packaging
def test_a_job_that_could_not_review_fails_and_says_why(job, people):
    pull = people.prepare(CODE)
    for failed, why in [
        (job(None, gate="false"), "This event has no pull request"),
        (job(pull, gate="no"), "must be true or false"),
        (job(pull, gate="false", github_token="expired"), "Bad credentials"),
    ]:
        assert (failed.status, failed.output) == (2, "") and why in failed.log


@pytest.mark.packaging
def test_a_merge_group_passes_unread(job, model):
    passed = job(None, event="merge_group")
    assert (passed.status, passed.output, model.calls) == (0, "verdict=approve\n", [])


@pytest.mark.parametrize(
    ("permission", "review_state", "run", "conclusion", "output"),
    [
        ("write", "", "41", "failure", "rerun 41\n"),
        ("admin", "approved", "41", "failure", "rerun 41\n"),
        ("write", "dismissed", "41", "success", "rerun 41\n"),
        ("write", "approved", "41", "success", ""),
        ("read", "", "41", "failure", ""),
        ("write", "", "", "", ""),
    ],
)
def test_a_writers_decision_reruns_the_heads_review(tmp_path, permission, review_state, run, conclusion, output):
    write(tmp_path, {"gh": FAKE_GH})
    (tmp_path / "gh").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GH_REPO": "acme/shop", "NUMBER": "7", "SENDER": "ada"}
    env |= {"REVIEW_STATE": review_state, "PERMISSION": permission, "RUN": run, "CONCLUSION": conclusion}
    done = subprocess.run(["bash", "-e", "-c", RERUN["run"]], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, output) and "${{" not in RERUN["run"]


@pytest.mark.parametrize(("conclusion", "output"), [("success", "rerun 41\n"), ("failure", "")])
def test_a_forced_push_to_the_base_reruns_a_review_that_passed(tmp_path, conclusion, output):
    write(tmp_path, {"gh": FAKE_GH})
    (tmp_path / "gh").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GH_REPO": "acme/shop", "BRANCH": "main"}
    env |= {"RUN": "41", "CONCLUSION": conclusion}
    done = subprocess.run(["bash", "-e", "-c", AFTER_FORCED_PUSH["run"]], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, output)
