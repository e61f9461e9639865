"""A healthy set-up, and then one mistake at a time."""

import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.doctor import app, webhook
from bot.github import Installation
from bot.github.inspection import Webhook
from bot.jobs.heartbeat import Heartbeat
from bot.store.database import Database
from bot.store.vault import Vault
from bot.web.setup.manifest import manifest
from config.settings import Settings
from tests.databases import postgres_database
from tests.fakes.github.hub import Fault
from tests.fakes.github.inspection import inspection
from tests.fakes.model import FakeModel, failure, use
from tests.fakes.model.dialects import DIALECTS
from tests.fakes.product import free_port

PUBLIC = "https://diffjury.example.com"  # GitHub's side is played in process, so nothing is ever sent there
PASSWORD = "hunter" + "2hunter2"
RESULT = re.compile(r"^(ok|warning|problem|skipped) +(.{13}) (.*(?:\n {23}.*)*)", re.MULTILINE)


class Setup:
    def __init__(self, folder, github, model, run):
        self.folder, self.github, self.model, self._run = folder, github, model, run
        github.app.register_blueprint(inspection)
        github.manifest, github.hook_url = manifest("diffjury", PUBLIC), f"{PUBLIC}/webhook"
        self.permissions, self.events = (github.manifest[key] for key in ("default_permissions", "default_events"))
        self.events = github.manifest["default_events"] = list(self.events)
        self.installation = github.repository("acme").installation
        self.installation.permissions = dict(self.permissions)
        self.answer(202)
        model.answers["doctor"] = self._reads
        self.env = github.env | model.env | {"DIFFJURY_DATA_DIR": str(folder), "DIFFJURY_CONTEXT_TOKENS": "16000"}

    def _reads(self, call):
        if call.tools and not call.results:
            return use("look_up_ticket")
        number = re.search(r"\b\d{7}\b(?=\.|$)", call.prompt[-self.model.window * 7 // 2 :], re.MULTILINE)
        return {"number": number[0] if number else "unknown"}

    def answer(self, status, guid=None, event="pull_request"):
        self.github.receive = lambda *_: status
        self.github.deliver(event, {"action": "opened"}, guid)

    def set(self, **variables):
        self.env |= variables

    def serve(self, server, window=1_000_000, counts=True):
        self.model.dialect, self.model.window = DIALECTS[server], window
        if not counts:
            self.model.count = lambda call: None

    def sql(self, statement):
        with closing(sqlite3.connect(self.folder / "diffjury.db")) as connection, connection:
            connection.execute(statement)

    def store(self, **groups):
        settings = Settings.model_construct(data_dir=self.folder)
        with closing(Database.open(settings)) as database:
            for group, values in groups.items():
                Vault(database, settings).write(group, values)

    def fake_git(self, script=None):
        (folder := self.folder.parent / "bin").mkdir()
        if script:
            (folder / "git").write_text(f"#!/bin/sh\n{script}\n")
            (folder / "git").chmod(0o755)
        self.set(PATH=str(folder))

    def examine(self, *options):
        done = self._run("doctor", *options, env=self.env)
        print(done.output)
        key = self.github.env["GITHUB_PRIVATE_KEY"].splitlines()[1]
        for secret in (key, PASSWORD, "not a real webhook", "key-of-the-fake", *self.github.grants):
            assert secret not in done.output
        results = [(status, topic.strip(), said) for status, topic, said in RESULT.findall(done.output)]
        assert done.exit_code == any(status == "problem" for status, *_ in results)
        return results


@pytest.fixture(scope="module")
def served_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "data"
    with closing(Database.open(Settings.model_construct(data_dir=folder))) as database:
        Heartbeat(database, folder, 60).beat()
    return folder


@pytest.fixture
def setup(tmp_path, served_folder, github, diffjury):
    shutil.copytree(served_folder, tmp_path / "data")
    with FakeModel() as model:
        setup = Setup(tmp_path / "data", github, model, diffjury)
        setup.set(DIFFJURY_WORKER_EXPIRY="3600")
        yield setup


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
NOBODY = f"127.0.0.1:{free_port()}"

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
    "a wrong App id": (lambda s: s.set(GITHUB_APP_ID="7"), "problem App", "knows no App 7"),
    "another App's key": (lambda s: s.set(GITHUB_PRIVATE_KEY=another_key()), "problem App", "generate a new key"),
    "a wrong clock": (lambda s: s.github.faults.append(replace(CLOCK)), "problem App", "clock is wrong"),
    "a wrong GitHub": (lambda s: s.set(GITHUB_API_URL=f"http://{NOBODY}"), "problem App", "GITHUB_API_URL"),
    "checks read-only": (lambda s: s.permissions.update(checks="read"), "problem permissions", "lacks Checks: write"),
    "no merge queues": (lambda s: s.permissions.pop("merge_queues"), "warning permissions", "merge queue"),
    "too much": (lambda s: s.permissions.update(secrets="read"), "warning permissions", "no use for Secrets: read"),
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
    "secrets that differ": (lambda s: s.answer(401), "problem deliveries", "not the service's GITHUB_WEBHOOK_SECRET"),
    "nothing listening": (lambda s: s.answer(0), "problem deliveries", "Start diffjury serve"),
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
    "git shut out": (lambda s: s.github.faults.append(Fault(r"\.git/", 403)), "problem fetching", "acme/shop"),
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
        lambda s: s.set(DIFFJURY_DATABASE_URL=f"postgresql://me:{PASSWORD}@{NOBODY}/db"),
        "problem database",
        "server is up",
    ),
    "an @ in the password": (
        lambda s: s.set(DIFFJURY_DATABASE_URL=f"postgresql://me:p@{PASSWORD}@{NOBODY}/db"),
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

MODEL_MISTAKES = {
    "no model": (lambda s: s.set(OPENAI_API_KEY="", OPENAI_BASE_URL=""), "warning model", "only the analyzers"),
    "a wrong API key": (
        lambda s: setattr(s.model, "intercept", lambda call: failure(401, f"Bad {call.headers['authorization']}")),
        "problem model",
        "refused the API key",
    ),
    "no model server": (
        lambda s: s.set(OPENAI_BASE_URL=f"http://me:{PASSWORD}@{NOBODY}/v1", DIFFJURY_MODEL_TIMEOUT="0.3"),
        "problem model",
        "could not be reached",
    ),
    "no /v1": (lambda s: s.set(OPENAI_BASE_URL=s.model.url.removesuffix("/v1")), "problem model", "ends in /v1"),
    "a wrong name": (lambda s: setattr(s.model, "models", ["juror-2"]), "problem model", "The server has: juror-2"),
    "a wrong name behind a fallback": (
        lambda s: (setattr(s.model, "models", ["spare"]), s.set(DIFFJURY_FALLBACK_MODEL="spare")),
        "problem model",
        "juror (DIFFJURY_MODEL) gave no answer",
    ),
    "a wrong second model": (
        lambda s: (setattr(s.model, "models", ["juror"]), s.set(DIFFJURY_FAST_MODEL="quick")),
        "problem model",
        "quick (DIFFJURY_FAST_MODEL)",
    ),
    "a wrong embedding model": (
        lambda s: (setattr(s.model, "models", ["juror"]), s.set(DIFFJURY_EMBEDDING_MODEL="near")),
        "problem model",
        "DIFFJURY_EMBEDDING_MODEL",
    ),
    "only prose": (lambda s: s.model.answers.update(doctor="Sure!"), "problem model", "stronger model"),
    "prose at first": (lambda s: s.model.script("Sure!"), "warning answers", "second call"),
    "no tools": (lambda s: s.serve("vllm"), "warning tools", "The server refuses them"),
    "a stated window": (lambda s: s.serve("deepseek", 8192), "problem window", "DIFFJURY_CONTEXT_TOKENS=8192"),
    "a silent cut": (lambda s: s.serve("plain", 4096), "problem window", "reads 4,096 tokens, not 16,000"),
    "a cut with no count": (lambda s: s.serve("plain", 4096, counts=False), "problem window", "about 3,000 tokens"),
    "a small window": (lambda s: s.set(DIFFJURY_CONTEXT_TOKENS="8000"), "warning window", "no tools"),
}


@pytest.mark.parametrize("name", MISTAKES | MODEL_MISTAKES)
def test_each_mistake_is_named_with_its_remedy(setup, name):
    make, expected, words = (MISTAKES | MODEL_MISTAKES)[name]
    make(setup)
    if name in MODEL_MISTAKES:  # GitHub's part would only take time
        setup.github.faults.append(Fault("/app$", 403, message="Forbidden"))
    results = setup.examine(*(["--no-model"] if name in MISTAKES else []))
    named = [said for status, topic, said in results if f"{status} {topic}" == expected and words in said]
    assert named and "To mend: " in named[0]
    blamed = {topic for status, topic, _ in results if status == "problem"} - {expected.partition(" ")[2]}
    assert blamed <= ({"App"} if name in MODEL_MISTAKES else {"fetching"} if "git" in name else set())
    assert name in MODEL_MISTAKES or not setup.model.calls


def test_a_delivery_that_was_made_up_is_not_held_against_the_set_up(setup):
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
    assert any("come from /setup" in said for *_, said in results)


def test_before_the_first_start_nothing_is_created(setup, tmp_path):
    setup.set(DIFFJURY_DATA_DIR=str(tmp_path / "new" / "data"))
    assert [result[:2] for result in setup.examine("--no-model")[:2]] == [
        ("ok", "data folder"),
        ("warning", "database"),
    ]
    assert not (tmp_path / "new").exists()


@pytest.mark.postgres
def test_postgresql_new_in_use_and_read_only(setup):
    def database():
        return next(f"{status} {said}" for status, topic, said in setup.examine("--no-model") if topic == "database")

    with postgres_database() as url:
        setup.set(DIFFJURY_DATABASE_URL=url)
        assert database().startswith("warning The service has never run")
        Database.open(Settings(database_url=url, data_dir=setup.folder)).close()
        assert database() == "ok PostgreSQL takes writes."
        setup.set(DIFFJURY_DATABASE_URL=f"{url}?options=-c%20default_transaction_read_only%3Don")
        assert database().startswith("problem It is read-only")


def test_a_suspended_installation_is_named():
    github = SimpleNamespace(installations=lambda: [Installation(1, "acme", {}, True)], info=SimpleNamespace())
    first = next(app.installations(github, Settings.model_construct()))
    assert (first.status, first.found) == ("problem", "acme: suspended.")


@pytest.mark.parametrize("host", ["localhost:3000", "192.168.1.20", "[::1]", "laptop.local"])
def test_github_com_cannot_reach_a_private_address_but_enterprise_server_may(host):
    hook, hosted = Webhook(f"https://{host}/webhook", True, True), Settings.model_construct()
    assert [fault.status for fault in webhook._faults(hook, hosted)] == ["problem"]
    assert not list(webhook._faults(hook, hosted.model_copy(update={"github_api_url": "https://example.com/api/v3"})))
