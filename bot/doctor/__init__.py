"""`diffjury doctor`: tests a set-up, changes nothing in it, and says how to mend what is wrong."""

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
    """Each result as soon as it is known, and free of secrets."""
    yield from host.unknown_variables(os.environ)
    try:
        given = read_settings()
    except SettingsError as error:
        yield from host.invalid_settings(error)
        return
    yield from host.admin_token(given)
    found = host.inspect_storage(given)
    for result in _results(found, ask_model):
        yield replace(result, found=hide(result.found, found.settings), remedy=hide(result.remedy, found.settings))


def _results(found: host.Storage, ask_model: bool) -> Iterator[Diagnosis]:
    yield from found.results
    yield from _guarded("programs", host.programs())
    yield from _github(found.settings)
    if ask_model:
        yield from _guarded("model", model.check(found.settings))
    else:
        yield skipped("model", "Not asked, because of --no-model.")


def _github(settings: Settings) -> Iterator[Diagnosis]:
    if not (app := (yield from _guarded("App", github.authenticate(settings)))):
        yield skipped("GitHub", "Permissions, events, installations, the webhook and fetching all need the App.")
        return
    yield from github.permissions(app.info)
    yield from github.events(app.info)
    serving = yield from _guarded("installations", github.installations(app, settings))
    yield from _guarded("webhook", github.webhook(app, settings))
    yield from _guarded("deliveries", github.deliveries(app))
    yield from _guarded("fetching", host.fetching(app, serving or [], settings))


def _guarded(topic: str, check: Generator[Diagnosis, None, T]) -> Generator[Diagnosis, None, T | None]:
    """A test that breaks is never a pass, and does not stop the others."""
    try:
        return (yield from check)
    except GitHubError as error:
        yield problem(topic, f"Could not be tested. {error}.", "Run the doctor again in a few minutes.")
    except Exception as error:  # noqa: BLE001 - only its type is shown, since its words could quote anything
        yield problem(topic, f"The test broke ({type(error).__name__}).", "Mend the problems above, if there are any.")
    return None
