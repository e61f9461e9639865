"""Puts a recorded data folder and GitHub back, as if the recorded server had stopped three minutes ago.

Only times, addresses and the App's private key change, since the fakes have new ones on each run.
"""

import base64
import hashlib
import json
import re
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime

from cryptography.fernet import Fernet

from tests.fakes.github import Check, Comment, Installation, Pull, Repository, Review, private_key
from tests.fakes.github.git import Git
from tests.fakes.github.records import IDS, timestamp

DAY = 86_400
DOWNTIME = 180
UNIX_TIME = re.compile(r"(?<![\w.])(\d{10})(?=(?:\d{3})?\b)")
"""The seconds of a time in seconds or milliseconds."""
DUMPED_TIME = re.compile(r"\d\.\d+e\+09")
"""A time in a floating-point column, as SQLite dumps it."""


def restore(recording, data, github, model_url):
    """Returns the repositories by owner."""
    text = (recording / "github.json").read_text("utf-8")
    recorded = json.loads(text)
    shift = int(time.time()) - DOWNTIME - recorded["time"]

    def later(found):
        is_time = -DAY < int(found[1]) - recorded["time"] < 400 * DAY
        return str(int(found[1]) + shift) if is_time else found[1]

    data.mkdir()
    for name in ("admin-token", "encryption-key"):
        shutil.copyfile(recording / name, data / name)
    for dump in recording.glob("*.sql"):
        with closing(sqlite3.connect(data / f"{dump.stem}.db")) as database:
            script = dump.read_text("utf-8").replace(recorded["origin"], github.origin)
            script = DUMPED_TIME.sub(lambda found: str(float(found[0])), script)
            database.executescript(UNIX_TIME.sub(later, script))
    with closing(sqlite3.connect(data / "diffjury.db")) as database, database:
        _move_spending_to_today(database)
        addresses = {"github_api_url": github.api_url, "openai_base_url": model_url}
        _update_vault(database, data, addresses | {"github_private_key": private_key()})

    last_id = max(map(int, re.findall(r'"id": (\d+)', text)))
    while next(IDS) <= last_id:
        pass
    github.installations.clear()
    repositories = json.loads(text.replace(recorded["origin"], github.origin))["repositories"]
    return {each["owner"]: _repository(each, github, shift) for each in repositories}


def _move_spending_to_today(database):
    """Tomorrow gets the same, in case the test runs across midnight."""
    database.execute("UPDATE spending SET day = ?", [int(time.time() // DAY)])
    database.execute(
        "INSERT INTO spending SELECT installation, day + 1, spent, reserved, reserved_at, expires FROM spending"
    )


def _update_vault(database, data, changes):
    """Uses the release's cipher, not the product's code, so that a change to the cipher fails the test."""
    key = hashlib.pbkdf2_hmac("sha256", (data / "encryption-key").read_bytes().strip(), b"diffjury vault", 200_000)
    cipher = Fernet(base64.urlsafe_b64encode(key))
    for name, sealed in database.execute("SELECT name, sealed FROM vault").fetchall():
        values = {field: changes.get(field, value) for field, value in json.loads(cipher.decrypt(sealed)).items()}
        sealed = cipher.encrypt(json.dumps(values).encode()).decode()
        database.execute("UPDATE vault SET sealed = ? WHERE name = ?", [sealed, name])


def _repository(recorded, github, shift):
    git = Git(github.folder / recorded["owner"] / f"{recorded['name']}.git")
    git.run("fast-import", "--quiet", stdin=recorded["git"].encode())
    git.tips = recorded["tips"]
    installation = Installation(recorded["owner"], recorded["installation"])
    repository = Repository(github.origin, installation, recorded["name"], git, recorded["id"])
    repository.checks = [Check(**check) for check in recorded["checks"]]
    repository.pulls = {pull["number"]: _pull(pull, repository, shift) for pull in recorded["pulls"]}
    installation.repositories[repository.name] = repository
    github.installations[installation.id] = installation
    return repository


def _pull(recorded, repository, shift):
    def dated(fields):
        return fields | {"at": timestamp(datetime.fromisoformat(fields["at"]).timestamp() + shift)}

    def comment(fields, parent=None):
        made = Comment(**dated(fields) | {"review": reviews.get(fields["review"]), "parent": parent})
        made.replies = [comment(reply, made) for reply in fields["replies"]]
        return made

    reviews = {review["id"]: Review(**dated(review)) for review in recorded["reviews"]}
    comments = {name: list(map(comment, recorded[name])) for name in ("threads", "comments")}
    return Pull(repository, **recorded | comments | {"reviews": list(reviews.values())})
