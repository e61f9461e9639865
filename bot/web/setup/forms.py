"""Validates and normalises what is typed into the set-up forms."""

import re
import secrets
from collections.abc import Mapping
from typing import Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError, ValidationInfo, field_validator

from bot.github.app import apps_url
from bot.github.manifest import ContentsPermission
from bot.service.live_settings import MODEL_FIELDS, parse
from bot.store.vault import VaultValues
from config import settings
from config.fields import cause_of
from config.repo import Mode

ORGANISATION = re.compile(
    r"(?:@|(?:https?://)?(?:www\.)?(?P<host>[^/]+\.[^/]+)/(?:orgs/|organizations/)?)?(?P<login>[\w-]{1,39})/?", re.ASCII
)


def field_errors(error: ValidationError) -> dict[str, str]:
    """Returns a message for each invalid field. No message quotes the input."""
    return {str(each["loc"][0]).lower(): _sentence(cause_of(each)) for each in error.errors()}


class AddressForm(BaseModel, frozen=True, str_strip_whitespace=True):
    """Where GitHub is, and where it reaches this service."""

    github_api_url: str
    public_url: str

    @classmethod
    def read(cls, typed: Mapping[str, str], fixed: Mapping[str, str]) -> Self:
        """Validates what was typed. `fixed` are settings in force, which are valid already and may have any path."""
        addresses = {"public_url": f"{fixed['public_url']}/webhook"} if "public_url" in fixed else {}
        return cls.model_validate({**typed, **fixed, **addresses}, context=fixed)

    @property
    def github(self) -> str:
        return settings.web_url_of(self.github_api_url)

    @field_validator("github_api_url")
    @classmethod
    def _normalise_api_url(cls, typed: str, info: ValidationInfo) -> str:
        if "github_api_url" in (info.context or ()):
            return typed
        is_login = re.fullmatch(r"@?[\w-]+", typed)  # a server with a one-word name is given with https://
        url = settings.checked_api_url(typed or "github.com")
        path = urlsplit(_with_scheme(typed)).path.rstrip("/")
        if is_login or path not in ("", "/api", "/api/v3", "/api/graphql"):
            raise ValueError("expected only the server, such as github.example.com. The organisation has its own field")
        return url

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, typed: str, info: ValidationInfo) -> str:
        """A path is accepted only as the whole address of the webhook. Any other is probably a page's."""
        parts = urlsplit(url := settings.http_url(_with_scheme(typed)))
        api_url = info.data.get("github_api_url", "")
        if _host(url) in ("github.com", _host(settings.web_url_of(api_url))):
            raise ValueError("this is an address on GitHub. Give the address of this service")
        if parts.query or parts.fragment or parts.username or (parts.path and not parts.path.endswith("/webhook")):
            raise ValueError(
                "expected the service's address, not a page's, such as https://diffjury.example.com. If the service is"
                " under a path, add /webhook to it"
            )
        if not settings.is_enterprise_server(api_url) and settings.is_private(url):
            raise ValueError("GitHub cannot reach a private address. Use a public one, or a tunnel")
        return url.removesuffix("/webhook")


class AppForm(AddressForm, frozen=True):
    """The answers to the first form. They are stored while the operator creates the App on GitHub."""

    organisation: str = ""
    default_mode: Mode
    contents: ContentsPermission
    replaces: str = ""
    """The ID of the stored App, if the new one is to take its place."""

    @property
    def apps_url(self) -> str:
        return apps_url(self.github, self.organisation)

    def suggest_name(self) -> str:
        """Suggests a name that is probably free, since App names are unique. It can be changed on GitHub."""
        return f"diffjury-{self.organisation or secrets.token_hex(3)}"

    @field_validator("organisation")
    @classmethod
    def _extract_login(cls, typed: str, info: ValidationInfo) -> str:
        if not typed:
            return ""
        if not (found := ORGANISATION.fullmatch(typed)):
            raise ValueError("expected the name in the organisation's address, such as acme for github.com/acme")
        api_url = info.data.get("github_api_url")
        if api_url and found["host"] and found["host"].lower() != _host(settings.web_url_of(api_url)):
            raise ValueError("this address is on another server than the one in the GitHub field")
        return found["login"]


def model_values(form: Mapping[str, str], stored: VaultValues) -> VaultValues:
    """Returns the model settings to store, or raises `ValidationError`.

    A blank API key keeps the stored key, but only if the base URL is unchanged.
    """
    values = {name: typed for name in MODEL_FIELDS if (typed := form.get(name, "").strip())}
    same_server = parse(values).openai_base_url == parse(stored).openai_base_url
    if same_server and "openai_api_key" in stored:
        values.setdefault("openai_api_key", stored["openai_api_key"])
    return values


def _with_scheme(typed: str) -> str:
    return typed if "://" in typed else f"https://{typed}"


def _host(url: str) -> str:
    return urlsplit(url).netloc.lower().removeprefix("www.")


def _sentence(cause: str) -> str:
    return f"{cause[:1].upper()}{cause[1:]}."
