"""The real processes: starting, stopping, killing and restoring them."""

import json
import os
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import pytest

from bot.store.database import Database
from bot.store.runs import Runs
from config.settings import Settings
from tests.databases import postgres_database, stored_settings  # noqa: F401
from tests.fakes.github import Fault
from tests.fakes.model import Flaw
from tests.fakes.product import DIFFJURY, Product, wait_for

FLAW = Flaw("rates.py", 1, "SECRET_RATE = -1")
FLAWED = {"rates.py": "SECRET_RATE = -1\n"}
TOKEN = "ghp_" + "Zx81KqPw7Lm2Vb9Nc4Rt6Yh3Jd5Fg0SaEu1o"


@pytest.fixture
def postgres():
    with postgres_database() as url:
        yield {"DIFFJURY_DATABASE_URL": url}


def open_and_stall(scenario):
    """A flawed pull request whose reviewers have answered, while its verifier and reporter are kept waiting."""
    scenario.model.flaws.append(FLAW)
    scenario.model.intercept = lambda call: (
        (call.agent in ("verifier", "reporter") and scenario.model.gate.clear()) or None
    )
    pull = scenario.open(FLAWED)
    wait_for(lambda: scenario.model.of("verifier"), "the verifier")
    scenario.model.intercept = lambda call: None
    return pull


def assert_reviewed_once(scenario, pull):
    assert scenario.conclusion(pull) == "failure"
    assert (len(pull.reviews), len(pull.inline), len(pull.summaries), len(pull.checks)) == (1, 1, 1, 1)
    assert len(scenario.model.of("quality")) == len(scenario.model.of("security")) == 1


def diffjury(*arguments, env):
    return subprocess.run([DIFFJURY, *arguments], env=env, capture_output=True, text=True, timeout=60)


def test_a_back_up_taken_in_mid_review_resumes_at_once_and_recovers_missed_deliveries(own_scenario, tmp_path):
    scenario, server = own_scenario, own_scenario.server
    server.env["DIFFJURY_WORKER_EXPIRY"] = "3600"
    pull = open_and_stall(scenario)
    assert diffjury("backup", tmp_path / "copy", env=server.env).returncode == 0
    server.kill()
    missed = scenario.open({"tax.py": "TAX = 7\n"})
    scenario.model.gate.set()

    server.env["DIFFJURY_DATA_DIR"] = str(tmp_path / "copy")
    scenario.start()
    assert (scenario.conclusion(pull), scenario.conclusion(missed)) == ("failure", "success")
    assert (len(pull.reviews), len(pull.inline), len(pull.summaries)) == (1, 1, 1)
    assert sum(FLAW.quote in call.prompt for call in scenario.model.of("quality")) == 1
    assert "exists already" in diffjury("backup", tmp_path / "copy", env=server.env).stderr


def test_a_killed_worker_is_replaced_and_sigterm_lets_its_review_finish(own_scenario):
    scenario, server = own_scenario, own_scenario.server
    server.env["DIFFJURY_WORKER_EXPIRY"] = "3600"
    for package in ("agents", "bot", "config"):
        (server.folder / package).mkdir()
        (server.folder / package / "__init__.py").write_text("raise SystemExit('imported from the current folder')")
    (server.folder / "gunicorn.conf.py").write_text("raise SystemExit('obeyed')")
    pull = open_and_stall(scenario)

    lines = map(json.loads, server.log.splitlines())
    os.kill(next(line["process"] for line in lines if line["message"] == "Worker started"), signal.SIGKILL)
    wait_for(lambda: len(scenario.model.of("verifier")) == 2, "the next worker to get as far")
    server.process.terminate()
    wait_for(lambda: "Draining" in server.log, "the drain")
    scenario.model.gate.set()
    assert server.process.wait(60) == 0
    assert pull.conclusions == ["failure"]
    assert_reviewed_once(scenario, pull)


def test_a_review_leaves_a_masked_trace_and_a_clean_log_and_uninstalling_leaves_nothing(scenario):
    data = Path(scenario.server.env["DIFFJURY_DATA_DIR"])
    pull = scenario.open({"rates.py": f'UNANNOUNCED = 1\nTOKEN = "{TOKEN}"\n'}, title="Unannounced discount")
    scenario.conclusion(pull)
    scenario.settle()

    with closing(Database.open(Settings.model_construct(data_dir=data))) as database:
        [run] = Runs(database).of_pull(scenario.repository.id, pull.number)
        spans = Runs(database).trace(run.id)
    assert (run.title, run.verdict, run.model_calls) == (pull.title, "request_changes", len(scenario.model.calls))
    assert {("step", "quality"), ("model", "quality"), ("model", "security")} <= {(s.kind, s.name) for s in spans}
    assert "UNANNOUNCED" in repr(spans) and TOKEN not in repr(spans)

    lines = [json.loads(line) for line in scenario.server.log.splitlines()]
    assert {"Queued", "Reviewed", "Job ended"} <= {x["message"] for x in lines if x.get("delivery") == run.job.delivery}
    for private in ("unannounced", TOKEN.lower(), "ghs_", scenario.github.secret):
        assert private not in scenario.server.log.lower()
    assert scenario.repository.owner not in scenario.server.get("/metrics").text

    def mentions():
        dumps = [line for path in data.glob("*.db") for line in dump(path)]
        named = [each for each in (*dumps, *map(str, data.rglob("*"))) if str(scenario.repository.id) in each]
        return named + [
            path for path in data.glob("*.db*") if f"/{scenario.repository.id}/".encode() in path.read_bytes()
        ]

    assert mentions()
    scenario.uninstall()
    scenario.settle()
    assert mentions() == []


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def test_a_spent_budget_holds_the_review_until_it_returns(own_scenario):
    scenario = own_scenario
    scenario.server.env["DIFFJURY_DAILY_TOKEN_BUDGET"] = "100000"
    scenario.model.count = lambda call: 100_000
    first = scenario.open({"tax.py": "TAX = 7\n"})
    assert scenario.conclusion(first) == "action_required"
    paid = len(scenario.model.calls)
    wait_for(lambda: scenario.server.queue()["delayed"] == 1, "the review to be put off until midnight")

    killed = threading.Event()  # the server dies with the next hold published, before it has heard that it is
    scenario.github.faults.append(Fault("PATCH .*/check-runs/", status=None, after=True, gate=killed))
    pull = scenario.open(FLAWED)
    assert scenario.conclusion(pull) == "action_required"
    assert "daily budget of 100,000 tokens is spent" in pull.said
    assert len(scenario.model.calls) == paid

    scenario.server.kill()
    killed.set()
    scenario.server.env["DIFFJURY_DAILY_TOKEN_BUDGET"] = "100000000"
    scenario.model.flaws.append(FLAW)
    scenario.start()
    wait_for(lambda: (first.conclusions[-1], pull.conclusions[-1]) == ("success", "failure"), "both reviews")


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ({"DIFFJURY_DATA_DIR": "/dev/null/data"}, "Cannot use the data folder"),
        ({"DIFFJURY_DATABASE_URL": "postgresql://user:hunter2/x@127.0.0.1:port/db"}, "DIFFJURY_DATABASE_URL must"),
    ],
)
def test_storage_that_cannot_be_used_is_named_in_one_line(tmp_path, setting, said):
    result = diffjury("worker", env={"DIFFJURY_DATA_DIR": str(tmp_path)} | setting)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert said in result.stderr and "hunter2" not in result.stderr


def test_processes_with_no_app_can_start_together_on_an_empty_database(stored_settings, tmp_path):  # noqa: F811
    url = stored_settings.database_url.get_secret_value() if stored_settings.database_url else ""
    env = {"DIFFJURY_DATA_DIR": str(stored_settings.data_dir), "DIFFJURY_DATABASE_URL": url}
    worker, server = Product(tmp_path / "worker", env, "worker"), Product(tmp_path / "server", env)
    try:
        worker.start()
        server.start()
        wait_for(lambda: "diffjury_workers 2.0" in server.get("/metrics").text, "both workers")
        assert "No GitHub App is set up" in server.get("/readyz").text
        worker.process.terminate()
        assert (server.stop(), worker.process.wait(60)) == (0, 0)
    finally:
        worker.kill()
        server.kill()


@pytest.mark.postgres
def test_another_machine_takes_over_from_one_that_died(postgres, own_scenario, tmp_path):
    scenario = own_scenario
    scenario.server.env |= postgres | {"DIFFJURY_WORKER_EXPIRY": "4"}
    pull = open_and_stall(scenario)
    other = Product(
        tmp_path / "other", scenario.server.env | {"DIFFJURY_DATA_DIR": str(tmp_path / "elsewhere")}, "worker"
    )
    scenario.deployment.callback(other.kill)
    other.start()
    scenario.server.kill()
    scenario.model.gate.set()
    assert_reviewed_once(scenario, pull)


@pytest.mark.postgres
def test_a_dump_of_postgres_restores_a_review_in_flight(postgres, own_scenario, tmp_path):
    scenario = own_scenario
    scenario.server.env |= postgres
    pull = open_and_stall(scenario)
    subprocess.run(["pg_dump", "--format=custom", "--file", tmp_path / "dump", *postgres.values()], check=True)
    scenario.server.kill()
    scenario.model.gate.set()
    with postgres_database() as restored:
        subprocess.run(["pg_restore", "--no-owner", "--dbname", restored, tmp_path / "dump"], check=True)
        scenario.server.env["DIFFJURY_DATABASE_URL"] = restored
        scenario.start()
        assert_reviewed_once(scenario, pull)
        scenario.server.kill()
