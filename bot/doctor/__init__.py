"""Checks a set-up without changing it, and says how to fix each problem."""

import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import TypeVar

from bot.doctor import github, host, model
from bot.doctor.result import Diagnosis, problem, skipped
from bot.monitoring.logs import hide
from bot.types import GitHubError
from config.settings import Settings, SettingsError, read_settings

__all__ = ["Diagnosis", "examine"]

T = TypeVar("T")


def examine(*, ask_model: bool) -> Iterator[Diagnosis]:
    """Runs every check and yields each result as soon as it is known, with secrets masked."""
    yield from host.unknown_variables(os.environ)
    try:
        environment = read_settings()
    except SettingsError as error:
        yield from host.invalid_settings(error)
        return
    yield from host.admin_token(environment)
    storage = host.inspect_storage(environment)
    for result in _results(storage, ask_model):
        yield replace(
            result, message=hide(result.message, storage.settings), remedy=hide(result.remedy, storage.settings)
        )


def _results(storage: host.Storage, ask_model: bool) -> Iterator[Diagnosis]:
    yield from storage.results
    yield from _catch_errors("programs", host.programs())
    yield from _github(storage.settings)
    if not ask_model:
        yield skipped("model", "Not tested, because of --no-model.")
    elif not storage.is_readable and not storage.settings.openai_base_url:
        yield skipped("model", "Not tested, because /setup may have stored a server that cannot be read now.")
    else:
        yield from _catch_errors("model", model.check(storage.settings))


def _github(settings: Settings) -> Iterator[Diagnosis]:
    if not (app := (yield from _catch_errors("App", github.authenticate(settings)))):
        yield skipped("GitHub", "Permissions, events, installations, the webhook and fetching all need the App.")
        return
    yield from github.permissions(app.info)
    yield from github.events(app.info)
    active = yield from _catch_errors("installations", github.installations(app, settings))
    yield from _catch_errors("webhook", github.webhook(app, settings))
    yield from _catch_errors("deliveries", github.deliveries(app))
    yield from _catch_errors("fetching", host.fetching(app, active or [], settings))


def _catch_errors(topic: str, check: Generator[Diagnosis, None, T]) -> Generator[Diagnosis, None, T | None]:
    """Runs a check. An exception is reported as a problem, and does not stop the other checks."""
    try:
        return (yield from check)
    except GitHubError as error:
        yield problem(topic, f"Could not be tested. {error}.", "Run the doctor again in a few minutes.")
    except Exception as error:  # noqa: BLE001 - only its type is shown, because its message could hold a secret
        yield problem(topic, f"The check crashed ({type(error).__name__}).", "Fix any problems listed above.")
    return None
