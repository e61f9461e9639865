"""A healthy set-up, for a test to make one mistake in."""

import re
import sqlite3
from contextlib import closing

from bot.github.manifest import manifest
from bot.store.database import Database
from bot.store.vault import Vault
from config.settings import Settings
from tests.fakes.model import use
from tests.fakes.model.dialects import DIALECTS
from tests.fakes.product import reserved_port

PUBLIC = "https://diffjury.example.com"  # GitHub's side is played in process, so nothing is ever sent there
PASSWORD = "hunter" + "2hunter2"
CLOSED_ADDRESS = f"127.0.0.1:{reserved_port()}"
RESULT = re.compile(r"^(ok|warning|problem|skipped) +(.{13}) (.*(?:\n {23}.*)*)", re.MULTILINE)


class Setup:
    def __init__(self, folder, github, model, run):
        self.folder, self.github, self.model, self._run = folder, github, model, run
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
        results = [(status, topic.strip(), message) for status, topic, message in RESULT.findall(done.output)]
        assert done.exit_code == any(status == "problem" for status, *_ in results)
        return results


def other_problems(results, expected, words):
    """Checks that the mistake is named with a remedy, and returns the other topics that are called problems."""
    named = [message for status, topic, message in results if f"{status} {topic}" == expected and words in message]
    assert named and "To fix: " in named[0]
    return {topic for status, topic, _ in results if status == "problem"} - {expected.partition(" ")[2]}
