"""Validates and normalises what is typed into the set-up forms."""

import ipaddress
import re
import secrets
from collections.abc import Mapping
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError, ValidationInfo, field_validator

from bot.github.manifest import Access
from bot.service.live_settings import parse
from bot.store.vault import Values
from config import settings
from config.fields import cause_of
from config.repo import Mode

MODEL_FIELDS = ("openai_base_url", "openai_api_key", "model", "fast_model", "context_tokens")
HOST = re.compile(r"[a-z0-9_.:-]+")


def field_errors(error: ValidationError) -> dict[str, str]:
    """Returns a message for each invalid field. No message quotes the input."""
    return {str(each["loc"][0]).lower(): _sentence(cause_of(each)) for each in error.errors()}


class AppForm(BaseModel, frozen=True, str_strip_whitespace=True):
    """The answers to the first form. They are stored while the operator creates the App on GitHub."""

    github_api_url: str
    public_url: str
    organisation: str = ""
    default_mode: Mode
    contents: Access

    @property
    def github(self) -> str:
        return settings.web_url_of(self.github_api_url)

    @property
    def creation_url(self) -> str:
        return self.github + (f"/organizations/{self.organisation}" if self.organisation else "") + "/settings/apps/new"

    def suggest_name(self) -> str:
        """Suggests a name that is probably free, since App names are unique. It can be changed on GitHub."""
        return f"diffjury-{self.organisation or secrets.token_hex(3)}"

    @field_validator("github_api_url")
    @classmethod
    def _normalise_api_url(cls, typed: str) -> str:
        url = settings.checked_api_url(typed or "github.com")
        if not HOST.fullmatch(urlsplit(url).netloc.replace("[", "").replace("]", "")):
            raise ValueError("expected a host's name, such as github.example.com")
        return url

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, typed: str, info: ValidationInfo) -> str:
        url = settings.http_url(typed if "://" in typed else f"https://{typed}").removesuffix("/webhook")
        parts = urlsplit(url)
        if parts.query or parts.fragment or parts.username:
            raise ValueError("expected a plain address, such as https://diffjury.example.com")
        self_hosted = info.data.get("github_api_url", "").endswith("/api/v3")
        if not self_hosted and is_private(url):
            raise ValueError("GitHub cannot reach a private address. Use a public one, or a tunnel")
        return url

    @field_validator("organisation")
    @classmethod
    def _extract_login(cls, typed: str) -> str:
        found = re.fullmatch(r"(?:@|(?:https?://)?[^/]+\.[^/]+/(?:orgs/|organizations/)?)?([\w-]{0,39})/?", typed, re.A)
        if not found:
            raise ValueError("expected the name in the organisation's address, such as acme for github.com/acme")
        return found[1]


def model_values(form: Mapping[str, str], stored: Values) -> Values:
    """Returns the model settings to store, or raises `ValidationError`.

    A blank API key keeps the stored key, but only if the base URL is unchanged.
    """
    values = {name: typed for name in MODEL_FIELDS if (typed := form.get(name, "").strip())}
    same_server = parse(values).openai_base_url == parse(stored).openai_base_url
    if same_server and "openai_api_key" in stored:
        values.setdefault("openai_api_key", stored["openai_api_key"])
    return values


def is_private(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def _sentence(cause: str) -> str:
    return f"{cause[:1].upper()}{cause[1:]}."
