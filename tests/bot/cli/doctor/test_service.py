"""One mistake at a time in the App, its webhook, the programs or the storage."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.doctor.github import _webhook_problems, installations
from bot.github import Installation, Webhook
from bot.store.database import Database
from config.settings import Settings
from tests.bot.cli.doctor.healthy import CLOSED_ADDRESS, PASSWORD, other_problems
from tests.databases import postgres_database
from tests.fakes.github.hub import Fault


def another_key():
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()


def test_a_healthy_set_up_passes_every_test_and_is_left_as_it_was(setup):
    before = (setup.folder / "diffjury.db").read_bytes()
    results = setup.examine()
    assert {status for status, *_ in results} == {"ok"}
    assert [topic for _, topic, _ in results] == [
        *("data folder", "database", "workers", "git", "linters", "App", "permissions", "events", "installations"),
        *("webhook", "deliveries", "fetching", "model", "answers", "tools", "window"),
    ]
    assert (setup.folder / "diffjury.db").read_bytes() == before
    writes = [call.route for call in setup.github.calls if not call.route.startswith("GET")]
    assert all(route.endswith(("access_tokens", "git-upload-pack")) for route in writes)


CLOCK = Fault("GET /api/v3/app$", 401, 9, message="'Issued at' claim ('iat') must be an Integer")

# The mistake, and the status, topic and words with which it must be named.
MISTAKES = {
    "a misspelt variable": (lambda s: s.set(DIFFJURY_MODLE="x"), "warning settings", "Did you mean DIFFJURY_MODEL?"),
    "a short token": (lambda s: s.set(DIFFJURY_ADMIN_TOKEN="admin"), "warning settings", "ADMIN_TOKEN is short"),
    "a key cut short": (
        lambda s: s.set(GITHUB_PRIVATE_KEY=s.env["GITHUB_PRIVATE_KEY"][:200]),
        "problem settings",
        "GITHUB_PRIVATE_KEY: expected a whole .pem",
    ),
    "no App": (lambda s: s.set(GITHUB_APP_ID="", GITHUB_PRIVATE_KEY=""), "problem App", "open the link"),
    "no App id": (lambda s: s.set(GITHUB_APP_ID=""), "problem App", "GITHUB_APP_ID is not set"),
    "a wrong App id": (lambda s: s.set(GITHUB_APP_ID="7"), "problem App", "has no App 7"),
    "another App's key": (lambda s: s.set(GITHUB_PRIVATE_KEY=another_key()), "problem App", "generate a new key"),
    "a wrong clock": (lambda s: s.github.faults.append(replace(CLOCK)), "problem App", "clock is wrong"),
    "a wrong GitHub": (lambda s: s.set(GITHUB_API_URL=f"http://{CLOSED_ADDRESS}"), "problem App", "GITHUB_API_URL"),
    "checks read-only": (lambda s: s.permissions.update(checks="read"), "problem permissions", "lacks Checks: write"),
    "no merge queues": (lambda s: s.permissions.pop("merge_queues"), "warning permissions", "merge queue"),
    "too much": (lambda s: s.permissions.update(secrets="read"), "warning permissions", "does not need Secrets: read"),
    "an event unticked": (lambda s: s.events.remove("issue_comment"), "problem events", "issue_comment"),
    "never installed": (lambda s: s.github.installations.clear(), "problem installations", "/installations/new"),
    "no consent": (
        lambda s: s.installation.permissions.pop("checks"),
        "problem installations",
        "acme: has not accepted Checks: write",
    ),
    "no consent to a choice": (
        lambda s: s.permissions.update(contents="write"),
        "warning installations",
        "has not accepted Contents: write",
    ),
    "a misspelt owner": (lambda s: s.set(DIFFJURY_ALLOWED_OWNERS="acne"), "problem installations", "acme: not in"),
    "no secret here": (lambda s: s.set(GITHUB_WEBHOOK_SECRET=""), "problem webhook", "SECRET is not set"),
    "no secret there": (lambda s: setattr(s.github, "secret", ""), "problem webhook", "GitHub has no secret"),
    "no webhook": (lambda s: setattr(s.github, "hook_url", None), "problem webhook", 'Tick "Active"'),
    "no path": (
        lambda s: setattr(s.github, "hook_url", f"https://me:{PASSWORD}@example.com/{PASSWORD}?{PASSWORD}"),
        "warning webhook",
        "does not end in /webhook",
    ),
    "an old tunnel": (lambda s: s.set(DIFFJURY_PUBLIC_URL="https://new.example.com"), "warning webhook", "new.example"),
    "secrets that differ": (lambda s: s.answer(401), "problem deliveries", "not sign with GITHUB_WEBHOOK_SECRET"),
    "nothing listening": (lambda s: s.answer(0), "problem deliveries", "serve is running"),
    "a redirect": (lambda s: s.answer(308), "problem deliveries", "follows no redirect"),
    "an outage that is over": (lambda s: (s.answer(503), s.answer(202)), "warning deliveries", "1 before it did not"),
    "no deliveries": (lambda s: s.github.deliveries.clear(), "warning deliveries", "untested"),
    "only the first ping": (
        lambda s: (s.github.deliveries.clear(), s.answer(401, event="ping")),
        "warning deliveries",
        "normal after /setup",
    ),
    "GitHub failing midway": (
        lambda s: s.github.faults.append(Fault("deliveries", times=9)),
        "problem deliveries",
        "Could not be tested",
    ),
    "no git": (lambda s: s.fake_git(), "problem git", "Install git 2.31"),
    "an old git": (lambda s: s.fake_git("echo git version 2.9.5"), "problem git", "2.9.5 is too old"),
    "git blocked": (lambda s: s.github.faults.append(Fault(r"\.git/", 403)), "problem fetching", "acme/shop"),
    "a file for a folder": (
        lambda s: s.set(DIFFJURY_DATA_DIR=str(s.folder / "diffjury.db")),
        "problem data folder",
        "DIFFJURY_DATA_DIR",
    ),
    "an open folder": (lambda s: s.folder.chmod(0o755), "warning data folder", "mode 700"),
    "a damaged database": (
        lambda s: (s.folder / "diffjury.db").write_text("x" * 5000),
        "problem database",
        "not a database",
    ),
    "a downgrade": (lambda s: s.sql("UPDATE alembic_version SET version_num = '9'"), "problem database", "newer"),
    "PostgreSQL down": (
        lambda s: s.set(DIFFJURY_DATABASE_URL=f"postgresql://me:{PASSWORD}@{CLOSED_ADDRESS}/db"),
        "problem database",
        "server is up",
    ),
    "an @ in the password": (
        lambda s: s.set(DIFFJURY_DATABASE_URL=f"postgresql://me:p@{PASSWORD}@{CLOSED_ADDRESS}/db"),
        "problem database",
        "%40",
    ),
    "no worker": (lambda s: s.sql("UPDATE workers SET seen = 0"), "warning workers", "None is running"),
    "a lost encryption key": (
        lambda s: (s.store(choices={"default_mode": "gate"}), (s.folder / "encryption-key").unlink()),
        "problem settings",
        "DIFFJURY_ENCRYPTION_KEY",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_each_mistake_is_named_with_its_remedy(setup, name):
    make, expected, words = MISTAKES[name]
    make(setup)
    assert other_problems(setup.examine("--no-model"), expected, words) <= ({"fetching"} if "git" in name else set())
    assert not setup.model.calls


def test_a_failed_delivery_that_was_redelivered_is_not_reported(setup):
    setup.answer(503, "again")
    setup.answer(202, "again")
    assert ("ok", "deliveries") in [result[:2] for result in setup.examine("--no-model")]


def test_what_the_set_up_page_stored_is_tested_too(setup):
    app, model = setup.github.env, setup.model.env
    setup.store(
        app={name.lower(): value for name, value in app.items()},
        model={name.lower().removeprefix("diffjury_"): value for name, value in model.items()},
    )
    setup.set(**dict.fromkeys((app | model).keys() - {"GITHUB_API_URL"}, ""))
    results = setup.examine()
    assert {status for status, *_ in results} == {"ok"} and setup.model.calls
    assert any("come from /setup" in message for *_, message in results)


def test_before_the_first_start_nothing_is_created(setup, tmp_path):
    setup.set(DIFFJURY_DATA_DIR=str(tmp_path / "new" / "data"))
    assert [result[:2] for result in setup.examine("--no-model")[:2]] == [
        ("ok", "data folder"),
        ("warning", "database"),
    ]
    assert not (tmp_path / "new").exists()


def test_make_doctor_runs_it_in_a_clone_whose_environment_is_not_activated(tmp_path):
    command = ["make", "--assume-old=install", "doctor", "ARGS=--no-model", f"BIN={Path(sys.executable).parent}"]
    env = {"PATH": os.defpath, "HOME": str(tmp_path)}
    done = subprocess.run(command, cwd=Path(__file__).parents[4], env=env, capture_output=True, text=True)
    assert "No GitHub App is set up" in done.stdout and "because of --no-model" in done.stdout


@pytest.mark.postgres
def test_postgresql_new_in_use_and_read_only(setup):
    def database():
        return next(
            f"{status} {message}" for status, topic, message in setup.examine("--no-model") if topic == "database"
        )

    with postgres_database() as url:
        setup.set(DIFFJURY_DATABASE_URL=url)
        assert database().startswith("warning The service has never run")
        Database.open(Settings(database_url=url, data_dir=setup.folder)).close()
        assert database() == "ok PostgreSQL is writable."
        setup.set(DIFFJURY_DATABASE_URL=f"{url}?options=-c%20default_transaction_read_only%3Don")
        assert database().startswith("problem It is read-only")


def test_a_suspended_installation_is_named():
    github = SimpleNamespace(installations=lambda: [Installation(1, "acme", {}, True, "")], info=SimpleNamespace())
    first = next(installations(github, Settings.model_construct()))
    assert (first.status, first.message) == ("problem", "acme: suspended.")


@pytest.mark.parametrize("host", ["localhost:3000", "192.168.1.20", "[::1]", "laptop.local"])
def test_github_com_cannot_reach_a_private_address_but_enterprise_server_may(host):
    hook, hosted = Webhook(f"https://{host}/webhook", True, True), Settings.model_construct()
    assert [fault.status for fault in _webhook_problems(hook, hosted)] == ["problem"]
    assert not list(_webhook_problems(hook, hosted.model_copy(update={"github_api_url": "https://example.com/api/v3"})))
