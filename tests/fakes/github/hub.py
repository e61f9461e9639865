"""The App's side of the fake: installations, tokens, webhook deliveries, and the faults that a test asks for."""

import hmac
import json
import secrets
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from config.settings import Settings
from tests.fakes.github.git import Git
from tests.fakes.github.records import BOT, IDS, Advisory, Repository

APP_ID = 31415
SECRET = "not a real webhook secret"
PERMISSIONS = {"checks": "write", "contents": "write", "issues": "read", "metadata": "read", "pull_requests": "write"}
EVENTS = ["issue_comment", "merge_group", "pull_request", "pull_request_review", "pull_request_review_comment"]


@cache
def key_pair():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def private_key():
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key_pair().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


@dataclass
class Fault:
    """Answers `status` to the next `times` calls whose "METHOD path" matches the pattern. Status 0 hangs up instead.

    With `after`, the work is done first. With `gate`, the call waits for that event; with no status it then goes on.
    """

    pattern: str
    status: int | None = 502
    times: float = 1
    after: bool = False
    headers: dict[str, str] = field(default_factory=dict)
    message: str | None = None
    gate: threading.Event | None = None
    chance: float = 1


@dataclass(frozen=True)
class Call:
    route: str
    status: int
    body: dict | None = field(repr=False)


@dataclass(eq=False)
class Installation:
    owner: str
    id: int = field(default_factory=IDS.__next__)
    permissions: dict[str, str] = field(default_factory=PERMISSIONS.copy)
    repositories: dict[str, Repository] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    advisories: list[Advisory] = field(default_factory=list)
    """GitHub has one database. Here each account has its own, so that tests can share a server."""


@dataclass
class Grant:
    """What a token may do. `repositories` is None when it was not narrowed."""

    installation: Installation
    login: str
    permissions: dict[str, str]
    repositories: list[Repository] | None
    expires: float


@dataclass(frozen=True)
class Delivery:
    guid: str
    event: str
    payload: dict = field(repr=False)
    status: int
    id: int = field(default_factory=IDS.__next__)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


class Hub:
    def __init__(self, folder):
        self.folder, self.origin = folder, ""
        self.hook_url, self.secret = None, SECRET
        self.proposals, self.manifest = {}, None
        """Manifests by their one-time code, and the one that a person made the App from."""
        self.receive = self._post
        """Replace it with a function of `(event, payload, guid)` that returns a status, to take webhooks in process."""
        self.latency, self.token_life = 0.0, 3600
        self.installations: dict[int, Installation] = {}
        self.grants: dict[str, Grant] = {}
        self.deliveries: list[Delivery] = []
        self.faults: list[Fault] = []
        """For every installation, and for the App's own calls."""
        self.calls: list[Call] = []
        self.complaints: list[str] = []
        """Unknown routes, breaches of the published schemas and the fake's own crashes. A test must leave none."""
        self.lock = threading.RLock()
        self._courier, self._underway = ThreadPoolExecutor(4), set()

    @property
    def api_url(self):
        return f"{self.origin}/api/v3"

    @property
    def env(self):
        """What points the product at this GitHub."""
        app = {"GITHUB_APP_ID": str(APP_ID), "GITHUB_PRIVATE_KEY": private_key(), "GITHUB_WEBHOOK_SECRET": self.secret}
        return app | {"GITHUB_API_URL": self.api_url}

    def settings(self, **changes):
        return Settings(**{name.lower(): value for name, value in self.env.items()} | changes)

    def repository(self, owner, name="shop", files=None):
        """A new repository with the App installed on it."""
        with self.lock:
            installation = self.account(owner) or Installation(owner)
            self.installations[installation.id] = installation
        git = Git(self.folder / owner / f"{name}.git")
        git.commit(["refs/heads/main"], [], files or {"README.md": f"# {name}\n"})
        installation.repositories[name] = Repository(self.origin, installation, name, git)
        return installation.repositories[name]

    def account(self, owner):
        return next((each for each in list(self.installations.values()) if each.owner == owner), None)

    def grant(self, installation, login=BOT, permissions=None, repositories=None):
        """Also makes a person's token, or that of Actions, when given their login."""
        token = f"ghs_{APP_ID}_{secrets.token_urlsafe(24)}.{secrets.token_urlsafe(12)}"
        allowed = {"metadata": "read"} | (permissions or installation.permissions)
        self.grants[token] = Grant(installation, login, allowed, repositories, time.time() + self.token_life)
        return token

    def expire_tokens(self, installation):
        for grant in list(self.grants.values()):
            if grant.installation is installation:
                grant.expires = 0

    def deliver(self, event, payload, guid=None):
        """Returns the status, or 0 if nothing was listening. Like GitHub, it never tries again unasked."""
        guid = guid or str(uuid.uuid4())
        status = self.receive(event, payload, guid)
        self.deliveries.append(Delivery(guid, event, payload, status))
        return status

    def _post(self, event, payload, guid):
        body = json.dumps(payload).encode()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": guid,
            "X-Hub-Signature-256": "sha256=" + hmac.digest(self.secret.encode(), body, "sha256").hex(),
        }
        try:
            return requests.post(self.hook_url, body, headers=headers, timeout=10).status_code if self.hook_url else 0
        except requests.RequestException:
            return 0

    def deliver_soon(self, event, payload, guid=None):
        sending = self._courier.submit(self.deliver, event, payload, guid)
        self._underway.add(sending)
        sending.add_done_callback(self._underway.discard)

    def flush(self):
        """Waits for the webhooks that are on their way."""
        wait(self._underway.copy())
