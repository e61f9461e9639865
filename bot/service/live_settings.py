"""The current settings: those of the environment, with gaps filled from what the set-up page has stored."""

import logging
import threading
import time
from collections.abc import Mapping

import sqlalchemy as sa
from pydantic_settings import PydanticBaseSettingsSource

from bot.monitoring import logs
from bot.store.vault import Group, Locked, Values, Vault
from config.settings import Settings

log = logging.getLogger(__name__)

FRESH_SECONDS = 1.0
WAIT_SECONDS = 0.25


class _ExplicitSettings(Settings):
    """Validates the values that it is given, and does not read the environment."""

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: object, init_settings: PydanticBaseSettingsSource, **others: object
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)


def parse(values: Values) -> Settings:
    """Builds settings from these values alone. Raises `ValidationError`."""
    return _ExplicitSettings(**values)


def has_app(settings: Settings) -> bool:
    return bool(settings.github_app_id and settings.github_private_key)


def is_set(environment: Settings, name: str) -> bool:
    """Whether the environment sets this field, even to its default. A private key read from a file counts too."""
    value = getattr(environment, name)
    return value is not None and (name in environment.model_fields_set or Settings.model_fields[name].default is None)


def overlay(environment: Settings, stored: Mapping[Group, Values]) -> Settings:
    """Adds the stored settings to the environment's.

    Stored credentials are used only together with their stored address, so they are never sent to another server.
    """
    app = stored.get("app", {})
    values = dict(stored.get("choices", {}))
    if environment.github_app_id in (None, app.get("github_app_id")):
        values |= app
    if not environment.has_model:
        values |= stored.get("model", {})
    parsed = parse(values)
    return environment.model_copy(
        update={name: getattr(parsed, name) for name in values if not is_set(environment, name)}
    )


class LiveSettings:
    """Rereads the stored settings, so that a change reaches every process without a restart."""

    def __init__(self, environment: Settings, vault: Vault) -> None:
        self.environment = environment
        self._vault = vault
        self._known: tuple[dict[Group, Values], Settings] = ({}, environment)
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
        except (Locked, sa.exc.SQLAlchemyError, OSError) as error:
            if not self._failing:
                log.warning("%s", error if isinstance(error, Locked) else "Could not read the stored settings")
            self._failing = True
