"""The GitHub App's own API: its details, its installations, its webhook and the log of deliveries."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from urllib.parse import quote

from cachetools import TTLCache, cached

from bot.github.api import Api, Connections, Json
from bot.github.auth import app_credentials, installation_credentials
from bot.github.repo import Repo
from bot.types import NotFound, NotPermitted, Refused, Repository
from config.loader import ConfigFile
from config.settings import Settings

ORGANISATION_CONFIG_SECONDS = 300
MAX_CACHED_REPOS = 4096
READ_ONLY = {"permissions": {"contents": "read"}}


@dataclass(frozen=True)
class AppInfo:
    id: int
    slug: str
    url: str
    permissions: Mapping[str, str]
    events: tuple[str, ...]
    owner: str
    settings_url: str

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"


@dataclass(frozen=True)
class Installation:
    id: int
    account: str
    permissions: Mapping[str, str]
    """The permissions that the account has accepted, which may be fewer than the App asks for."""
    suspended: bool
    url: str
    """Its page in the account's settings."""


@dataclass(frozen=True)
class Delivery:
    """One attempt to deliver a webhook. All attempts for the same event share a `guid`."""

    id: int
    guid: str
    event: str
    at: datetime
    status_code: int
    status: str

    @property
    def accepted(self) -> bool:
        return 200 <= self.status_code < 300


@dataclass(frozen=True)
class Webhook:
    url: str
    has_secret: bool
    verifies_tls: bool


class App:
    """The App's client. A process needs only one, and creating it sends no request."""

    def __init__(self, settings: Settings) -> None:
        if not settings.github_app_id or not settings.github_private_key:
            raise NotPermitted("No GitHub App is set up: GITHUB_APP_ID and GITHUB_PRIVATE_KEY are both needed")
        self._id, self._web_url = settings.github_app_id, settings.github_web_url
        credentials = app_credentials(self._id, settings.github_private_key.get_secret_value())
        self._api = Api(Connections(settings.github_api_url), credentials)
        self._repos = lru_cache(MAX_CACHED_REPOS)(self._open)
        self._organisation_repos = lru_cache(MAX_CACHED_REPOS)(self._open_organisation_repo)
        self._organisation_configs = cached(
            TTLCache(MAX_CACHED_REPOS, ORGANISATION_CONFIG_SECONDS, timer=time.time), condition=threading.Condition()
        )(self._read_organisation_config)

    def repo(self, repository: Repository) -> Repo:
        """A client for one repository. Its tokens work for no other, and are fetched when first needed."""
        return self._repos(repository)

    def find_repository(self, owner: str, name: str) -> Repository:
        """Raises `NotFound` unless the App is installed on it."""
        path = f"/repos/{quote(owner, safe='')}/{quote(name, safe='')}"
        installation = self._api.get(f"{path}/installation")["id"]
        found = self._as_installation(installation, {"repositories": [name], **READ_ONLY}).get(path)
        return Repository(installation=installation, id=found["id"], owner=found["owner"]["login"], name=found["name"])

    def organisation_config(self, repository: Repository) -> ConfigFile | None:
        """The config file in the owner's `.github` repository. None only if there is none: a failure is raised."""
        return self._organisation_configs(repository.installation, repository.owner)

    @cached_property
    def info(self) -> AppInfo:
        app = self._api.get("/app")
        owner = app.get("owner") or {}
        page = f"{apps_url(self._web_url, owner['login'] if owner.get('type') == 'Organization' else '')}/{app['slug']}"
        return AppInfo(
            app["id"], app["slug"], app["html_url"], app["permissions"], tuple(app["events"]), _name(owner), page
        )

    def installations(self) -> list[Installation]:
        return [_installation(found) for found in self._api.pages("/app/installations")]

    def deliveries(self, since: datetime) -> list[Delivery]:
        """All deliveries since a time, newest first.

        GitHub keeps three days of them. Its own filter for failures is not used, because it misses refused connections.
        """
        listed = map(_delivery, self._api.pages("/app/hook/deliveries"))
        return list(takewhile(lambda delivery: delivery.at >= since, listed))

    def latest_deliveries(self, count: int) -> list[Delivery]:
        return [_delivery(found) for found in islice(self._api.pages("/app/hook/deliveries", per_page=count), count)]

    def any_repository(self, installation: int) -> tuple[str, str] | None:
        """The full name of one of the installation's repositories, and a token that can only read."""
        reader = self._as_installation(installation, READ_ONLY)
        listed = reader.get("/installation/repositories", per_page=1)["repositories"]
        return (listed[0]["full_name"], reader.credentials.token()) if listed else None

    def locate(self, repository: Repository, installation: int | None = None) -> Repository:
        """The repository's present name and installation. Raises `GitHubError` unless the App can write its checks.

        Given an `installation`, it looks only there.
        """
        try:
            return self._find_in(installation or repository.installation, repository.id)
        except (NotFound, Refused):
            if installation:
                raise
        moved = self._api.get(f"/repos/{repository.full_name}/installation")  # GitHub redirects an old name
        return self._find_in(moved["id"], repository.id)

    def _find_in(self, installation: int, id_: int) -> Repository:
        api = self._as_installation(installation, {"repository_ids": [id_], "permissions": {"checks": "write"}})
        for found in api.pages("/installation/repositories", within="repositories"):
            if found["id"] == id_:
                return Repository(installation=installation, id=id_, owner=found["owner"]["login"], name=found["name"])
        raise NotFound("The installation does not have the repository")

    def webhook(self) -> Webhook | None:
        """The webhook's settings, or None if the App has no webhook. GitHub never reveals the secret itself."""
        try:
            hook = self._api.get("/app/hook/config")
        except NotFound:
            return None
        if not hook.get("url"):
            return None
        return Webhook(hook["url"], bool(hook.get("secret")), str(hook.get("insecure_ssl")) != "1")

    def set_webhook(self, secret: str, url: str | None = None) -> None:
        self._api.write_with_retry("PATCH", "/app/hook/config", {"secret": secret} | ({"url": url} if url else {}))

    def redeliver(self, delivery: int) -> None:
        self._api.write("POST", f"/app/hook/deliveries/{delivery}/attempts")

    def _open(self, repository: Repository) -> Repo:
        only = {"repository_ids": [repository.id]}  # an id survives a rename
        api = self._as_installation(repository.installation, only)
        for_git = installation_credentials(self._api, repository.installation, only | READ_ONLY)
        return Repo(repository.owner, repository.name, api, for_git, self._id, lambda: self.info.login)

    def _open_organisation_repo(self, installation: int, owner: str) -> Repo:
        api = self._as_installation(installation, {"repositories": [".github"], **READ_ONLY})
        return Repo(owner, ".github", api, api.credentials)

    def _read_organisation_config(self, installation: int, owner: str) -> ConfigFile | None:
        repo = self._organisation_repos(installation, owner)
        try:
            repo.api.credentials.token()
        except (NotFound, Refused) as error:
            if error.status in (404, 422):  # there is no such repository, or the App is not installed on it
                return None
            raise
        return repo.organisation_config()

    def _as_installation(self, installation: int, scope: Json) -> Api:
        return replace(self._api, credentials=installation_credentials(self._api, installation, scope))


def apps_url(web_url: str, organisation: str) -> str:
    """The page that lists an organisation's Apps, or with no organisation, the visitor's own."""
    return web_url + (f"/organizations/{organisation}" if organisation else "") + "/settings/apps"


def _installation(found: Json) -> Installation:
    suspended = bool(found.get("suspended_at"))
    return Installation(
        found["id"], _name(found["account"] or {}), found["permissions"], suspended, found.get("html_url", "")
    )


def _name(account: Json) -> str:
    return str(account.get("login") or account.get("slug", ""))  # an enterprise has a slug instead


def _delivery(found: Json) -> Delivery:
    at = datetime.fromisoformat(found["delivered_at"])
    return Delivery(found["id"], found["guid"], found["event"], at, found["status_code"], found["status"])
