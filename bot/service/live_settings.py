"""The current settings: those of the environment, with gaps filled from what the set-up page has stored."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping

import sqlalchemy as sa
from pydantic_settings import PydanticBaseSettingsSource

from agents.llm.dialect import base_url
from bot.monitoring import logs
from bot.store.vault import CannotDecrypt, Group, Vault, VaultValues
from config.settings import Settings

log = logging.getLogger(__name__)

FRESH_SECONDS = 1.0
WAIT_SECONDS = 0.25
MODEL_FIELDS = ("openai_base_url", "openai_api_key", "model", "fast_model", "context_tokens")


class _ExplicitSettings(Settings):
    """Validates the values that it is given, and does not read the environment."""

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: object, init_settings: PydanticBaseSettingsSource, **others: object
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)


def parse(values: VaultValues) -> Settings:
    """Builds settings from these values alone. Raises `ValidationError`."""
    return _ExplicitSettings(**values)


def has_app(settings: Settings) -> bool:
    return bool(settings.github_app_id and settings.github_private_key)


def is_set(environment: Settings, name: str) -> bool:
    """Whether the environment sets this field, even to its default. A private key read from a file counts too."""
    value = getattr(environment, name)
    return value is not None and (name in environment.model_fields_set or Settings.model_fields[name].default is None)


def overlay(environment: Settings, stored: Mapping[Group, VaultValues]) -> Settings:
    """Adds the stored settings to the environment's.

    A key is used only with the address that was given beside it, so it is never sent to another server. A stored model
    server gives way only to one that the environment names, and never to the default.
    """
    app, model = stored.get("app", {}), stored.get("model", {})
    values = dict(stored.get("choices", {}))
    if environment.github_app_id in (None, app.get("github_app_id")):
        values |= app
    fields = set(values)
    if model and not (environment.openai_base_url and _differ_in_server(environment, model)):
        values |= model
        fields |= set(MODEL_FIELDS)
    fields = {name for name in fields if not is_set(environment, name)}
    if "openai_base_url" in fields and _differ_in_server(environment, model):
        fields.add("openai_api_key")
    return environment.with_stored(parse(values), fields)


def conflicts(environment: Settings, stored: Mapping[Group, VaultValues]) -> Iterator[tuple[str, str]]:
    """Yields a description and a remedy for each server or key that is set but not used."""
    app, model = stored.get("app", {}), stored.get("model", {})
    if app and environment.github_app_id not in (None, app.get("github_app_id")):
        yield (
            f"GITHUB_APP_ID names another App, on {environment.github_web_url}, so the stored App is not used.",
            "To use the stored App, unset GITHUB_APP_ID and its key, and restart.",
        )
    if model and environment.has_model and _differ_in_server(environment, model):
        if environment.openai_base_url:
            yield (
                "OPENAI_BASE_URL names another server, so the model settings stored at /setup/model are not used.",
                "To use them, unset OPENAI_BASE_URL and OPENAI_API_KEY, and restart.",
            )
        else:
            yield (
                "OPENAI_API_KEY is not used, because /setup/model stores a server with a key of its own.",
                "Unset the variable, and change the key on that page. For another server, set OPENAI_BASE_URL too.",
            )


def _differ_in_server(environment: Settings, model: VaultValues) -> bool:
    return base_url(environment) != base_url(parse(model))


class LiveSettings:
    """Rereads the stored settings, so that a change reaches every process without a restart."""

    def __init__(self, environment: Settings, vault: Vault) -> None:
        self.environment = environment
        self._vault = vault
        self._known: tuple[dict[Group, VaultValues], Settings] = ({}, environment)
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._read_at = 0.0
        self._failing = False

    def now(self) -> Settings:
        """Reads the settings from the database, and raises if that fails."""
        stored, known = self._vault.read(), self._known
        if stored != known[0]:
            self._known = known = stored, overlay(self.environment, stored)
            logs.also_hide(known[1])
            for conflict, remedy in conflicts(self.environment, stored):
                log.warning("%s %s", conflict, remedy)
        return known[1]

    def recent(self) -> Settings:
        """Settings at most a second old. If the database hangs, the last known ones, so that webhooks are answered."""
        with self._lock:
            if not self._reader or (time.monotonic() > self._read_at + FRESH_SECONDS and not self._reader.is_alive()):
                self._read_at = time.monotonic()
                self._reader = threading.Thread(target=self._refresh, name="settings", daemon=True)
                self._reader.start()
            reader, timeout = self._reader, self._read_at + WAIT_SECONDS - time.monotonic()
        reader.join(max(timeout, 0))
        return self._known[1]

    def _refresh(self) -> None:
        try:
            self.now()
            self._failing = False
        except (CannotDecrypt, sa.exc.SQLAlchemyError, OSError) as error:
            if not self._failing:
                log.warning("%s", error if isinstance(error, CannotDecrypt) else "Could not read the stored settings")
            self._failing = True
