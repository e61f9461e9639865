"""The settings in force: the environment's, over what the set-up page has stored."""

import logging
import threading
import time
from collections.abc import Mapping

import sqlalchemy as sa
from pydantic_settings import PydanticBaseSettingsSource

from bot.store.vault import Group, Locked, Values, Vault
from config.settings import Settings

log = logging.getLogger(__name__)

FRESH_SECONDS = 1.0
WAIT_SECONDS = 0.25


class _Alone(Settings):
    """Takes values by the environment's rules, without reading the environment."""

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, _: object, init_settings: PydanticBaseSettingsSource, **others: object
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return (init_settings,)


def parse(values: Values) -> Settings:
    """Raises `ValidationError`."""
    return _Alone(**values)


def has_app(settings: Settings) -> bool:
    return bool(settings.github_app_id and settings.github_private_key)


def is_set(environment: Settings, name: str) -> bool:
    """Even to its default. A private key that came from a file is set without having been given."""
    value = getattr(environment, name)
    return value is not None and (name in environment.model_fields_set or Settings.model_fields[name].default is None)


def overlay(environment: Settings, stored: Mapping[Group, Values]) -> Settings:
    """Credentials are taken or left together with the address that they are for, so none reaches another server."""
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
    """Every process reads the vault for itself, which is how a change reaches them all with no restart."""

    def __init__(self, environment: Settings, vault: Vault) -> None:
        self.environment = environment
        self._vault = vault
        self._known: tuple[dict[Group, Values], Settings] = ({}, environment)
        self._lock = threading.Lock()
        self._reader: threading.Thread | None = None
        self._asked = 0.0
        self._failing = False

    def now(self) -> Settings:
        """Asks the database, and raises if that fails."""
        stored, known = self._vault.read(), self._known
        if stored != known[0]:
            self._known = known = stored, overlay(self.environment, stored)
        return known[1]

    def recent(self) -> Settings:
        """About a second old at most, or the last that were known: a database that hangs must not hang a webhook."""
        with self._lock:
            if not self._reader or (time.monotonic() > self._asked + FRESH_SECONDS and not self._reader.is_alive()):
                self._asked = time.monotonic()
                self._reader = threading.Thread(target=self._refresh, name="settings", daemon=True)
                self._reader.start()
            reader, connect_timeout = self._reader, self._asked + WAIT_SECONDS - time.monotonic()
        reader.join(max(connect_timeout, 0))
        return self._known[1]

    def _refresh(self) -> None:
        try:
            self.now()
            self._failing = False
        except (Locked, sa.exc.SQLAlchemyError, OSError) as error:
            if not self._failing:
                log.warning("%s", error if isinstance(error, Locked) else "Could not read the stored settings")
            self._failing = True
