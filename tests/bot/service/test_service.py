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


def open_and_stall(world):
    """A flawed pull request whose reviewers have answered, while its verifier and reporter are kept waiting."""
    world.model.flaws.append(FLAW)
    world.model.intercept = lambda call: (call.agent in ("verifier", "reporter") and world.model.gate.clear()) or None
    pull = world.open(FLAWED)
    wait_for(lambda: world.model.of("verifier"), "the verifier")
    world.model.intercept = lambda call: None
    return pull


def assert_reviewed_once(world, pull):
    assert world.conclusion(pull) == "failure"
    assert (len(pull.reviews), len(pull.inline), len(pull.summaries), len(pull.checks)) == (1, 1, 1, 1)
    assert len(world.model.of("quality")) == len(world.model.of("security")) == 1


def diffjury(*arguments, env):
    return subprocess.run([DIFFJURY, *arguments], env=env, capture_output=True, text=True, timeout=60)


def test_a_back_up_taken_in_mid_review_resumes_at_once_and_recovers_missed_deliveries(own_world, tmp_path):
    world, server = own_world, own_world.server
    server.env["DIFFJURY_WORKER_EXPIRY"] = "3600"
    pull = open_and_stall(world)
    assert diffjury("backup", tmp_path / "copy", env=server.env).returncode == 0
    server.kill()
    missed = world.open({"tax.py": "TAX = 7\n"})
    world.model.gate.set()

    server.env["DIFFJURY_DATA_DIR"] = str(tmp_path / "copy")
    world.start()
    assert (world.conclusion(pull), world.conclusion(missed)) == ("failure", "success")
    assert (len(pull.reviews), len(pull.inline), len(pull.summaries)) == (1, 1, 1)
    assert sum(FLAW.quote in call.prompt for call in world.model.of("quality")) == 1
    assert "exists already" in diffjury("backup", tmp_path / "copy", env=server.env).stderr


def test_a_killed_worker_is_replaced_and_sigterm_lets_its_review_finish(own_world):
    world, server = own_world, own_world.server
    server.env["DIFFJURY_WORKER_EXPIRY"] = "3600"
    for package in ("agents", "bot", "config"):
        (server.folder / package).mkdir()
        (server.folder / package / "__init__.py").write_text("raise SystemExit('imported from the current folder')")
    (server.folder / "gunicorn.conf.py").write_text("raise SystemExit('obeyed')")
    pull = open_and_stall(world)

    lines = map(json.loads, server.log.splitlines())
    os.kill(next(line["process"] for line in lines if line["message"] == "Worker started"), signal.SIGKILL)
    wait_for(lambda: len(world.model.of("verifier")) == 2, "the next worker to get as far")
    server.process.terminate()
    wait_for(lambda: "Draining" in server.log, "the drain")
    world.model.gate.set()
    assert server.process.wait(60) == 0
    assert pull.conclusions == ["failure"]
    assert_reviewed_once(world, pull)


def test_a_review_leaves_a_masked_trace_and_a_clean_log_and_uninstalling_leaves_nothing(world):
    data = Path(world.server.env["DIFFJURY_DATA_DIR"])
    pull = world.open({"rates.py": f'UNANNOUNCED = 1\nTOKEN = "{TOKEN}"\n'}, title="Unannounced discount")
    world.conclusion(pull)
    world.settle()

    with closing(Database.open(Settings.model_construct(data_dir=data))) as database:
        [run] = [run for run in Runs(database).recent() if run.job.repository == world.repository.address]
        spans = Runs(database).trace(run.id)
    assert (run.title, run.verdict, run.model_calls) == (pull.title, "request_changes", len(world.model.calls))
    assert {("step", "quality"), ("model", "quality"), ("model", "security")} <= {(s.kind, s.name) for s in spans}
    assert "UNANNOUNCED" in repr(spans) and TOKEN not in repr(spans)

    lines = [json.loads(line) for line in world.server.log.splitlines()]
    assert {"Queued", "Reviewed", "Job ended"} <= {x["message"] for x in lines if x.get("delivery") == run.job.delivery}
    for private in ("unannounced", TOKEN.lower(), "ghs_", world.github.secret):
        assert private not in world.server.log.lower()
    assert world.repository.owner not in world.server.get("/metrics").text

    def mentions():
        dumps = [line for path in data.glob("*.db") for line in dump(path)]
        named = [each for each in (*dumps, *map(str, data.rglob("*"))) if str(world.repository.id) in each]
        return named + [path for path in data.glob("*.db*") if f"/{world.repository.id}/".encode() in path.read_bytes()]

    assert mentions()
    world.uninstall()
    world.settle()
    assert mentions() == []


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def test_a_spent_budget_holds_the_review_until_it_returns(own_world):
    world = own_world
    world.server.env["DIFFJURY_DAILY_TOKEN_BUDGET"] = "100000"
    world.model.count = lambda call: 100_000
    first = world.open({"tax.py": "TAX = 7\n"})
    assert world.conclusion(first) == "action_required"
    paid = len(world.model.calls)
    wait_for(lambda: world.server.queue()["delayed"] == 1, "the review to be put off until midnight")

    killed = threading.Event()  # the server dies with the next hold published, before it has heard that it is
    world.github.faults.append(Fault("PATCH .*/check-runs/", status=None, after=True, gate=killed))
    pull = world.open(FLAWED)
    assert world.conclusion(pull) == "action_required"
    assert "daily budget of 100,000 tokens is spent" in pull.said
    assert len(world.model.calls) == paid

    world.server.kill()
    killed.set()
    world.server.env["DIFFJURY_DAILY_TOKEN_BUDGET"] = "100000000"
    world.model.flaws.append(FLAW)
    world.start()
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
def test_another_machine_takes_over_from_one_that_died(postgres, own_world, tmp_path):
    world = own_world
    world.server.env |= postgres | {"DIFFJURY_WORKER_EXPIRY": "4"}
    pull = open_and_stall(world)
    other = Product(tmp_path / "other", world.server.env | {"DIFFJURY_DATA_DIR": str(tmp_path / "elsewhere")}, "worker")
    world.stage.callback(other.kill)
    other.start()
    world.server.kill()
    world.model.gate.set()
    assert_reviewed_once(world, pull)


@pytest.mark.postgres
def test_a_dump_of_postgres_restores_a_review_in_flight(postgres, own_world, tmp_path):
    world = own_world
    world.server.env |= postgres
    pull = open_and_stall(world)
    subprocess.run(["pg_dump", "--format=custom", "--file", tmp_path / "dump", *postgres.values()], check=True)
    world.server.kill()
    world.model.gate.set()
    with postgres_database() as restored:
        subprocess.run(["pg_restore", "--no-owner", "--dbname", restored, tmp_path / "dump"], check=True)
        world.server.env["DIFFJURY_DATABASE_URL"] = restored
        world.start()
        assert_reviewed_once(world, pull)
        world.server.kill()
