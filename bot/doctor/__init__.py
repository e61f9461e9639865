"""Checks a set-up without changing it, and says how to fix each problem."""

import os
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from bot.doctor import github, host, model
from bot.doctor.result import Diagnosis, problem, skipped, warning
from bot.monitoring.logs import hide
from bot.service.live_settings import conflicts
from bot.service.runtime import Runtime
from bot.store.model_seen import has_lost_model
from bot.types import GitHubError
from config.settings import Settings, SettingsError, read_settings

__all__ = ["Diagnosis", "examine", "examine_app", "examine_model", "examine_service"]

T = TypeVar("T")


def examine(*, ask_model: bool) -> Iterator[Diagnosis]:
    """Runs every check and yields each result as soon as it is known."""
    yield from host.unknown_variables(os.environ)
    try:
        environment = read_settings()
    except SettingsError as error:
        yield from host.invalid_settings(error)
        return
    yield from host.admin_token(environment)
    storage = host.inspect_storage(environment)
    settings = storage.settings
    yield from _masked(storage.results, settings)
    yield from _masked(_catch_errors("programs", host.programs()), settings)
    yield from examine_app(settings)
    if not ask_model:
        yield skipped("model", "Not tested, because of --no-model.")
    elif not storage.is_readable and not settings.openai_base_url:
        yield skipped("model", "Not tested, because /setup may have stored a server that cannot be read now.")
    else:
        yield from _masked(_catch_errors("model", model.check(settings)), settings)


def examine_app(settings: Settings) -> Iterator[Diagnosis]:
    return _masked(_github(settings), settings)


def examine_model(settings: Settings) -> Iterator[Diagnosis]:
    """Checks that the model answers, for a few hundred tokens."""
    return _masked(model.check_quickly(settings), settings)


def examine_service(runtime: Runtime, settings: Settings) -> Iterator[Diagnosis]:
    """Checks a running service from inside: its settings, workers, programs and model."""
    yield from (warning("settings", *each) for each in conflicts(runtime.live.environment, runtime.vault.read()))
    workers = host.running_workers(runtime.database, settings)
    yield workers if workers.status == "ok" else replace(workers, status="problem")
    yield from _masked(_catch_errors("programs", host.programs()), settings)
    if settings.has_model:
        yield from examine_model(settings)
    elif has_lost_model(runtime.database, settings):
        message = "This service had a model and its settings are gone, so every review waits for a person."
        yield problem("model", message, model.NO_MODEL_REMEDY, "change_model")
    else:
        message = "None is set, so only the analyzers run and nothing is approved."
        yield warning("model", message, model.NO_MODEL_REMEDY, "change_model")


def _github(settings: Settings) -> Iterator[Diagnosis]:
    if not (app := (yield from _catch_errors("App", github.authenticate(settings)))):
        yield skipped("GitHub", "Permissions, events, installations, the webhook and fetching all need the App.")
        return
    yield from github.permissions(app.info)
    yield from github.events(app.info)
    active = yield from _catch_errors("installations", github.installations(app, settings))
    yield from _catch_errors("webhook", github.webhook(app, settings))
    yield from _catch_errors("deliveries", github.deliveries(app, settings))
    yield from _catch_errors("fetching", host.fetching(app, active or [], settings))


def _masked(results: Iterable[Diagnosis], settings: Settings) -> Iterator[Diagnosis]:
    """Masks secrets, which a server's error can quote."""
    for each in results:
        yield replace(each, message=hide(each.message, settings), remedy=hide(each.remedy, settings))


def _catch_errors(topic: str, check: Generator[Diagnosis, None, T]) -> Generator[Diagnosis, None, T | None]:
    """Runs a check. An exception is reported as a problem, and does not stop the other checks."""
    try:
        return (yield from check)
    except GitHubError as error:
        yield problem(topic, f"Could not be tested. {error}.", "Check again in a few minutes.")
    except Exception as error:  # noqa: BLE001 - only its type is shown, because its message could hold a secret
        yield problem(topic, f"The check crashed ({type(error).__name__}).", "Fix any problems listed above.")
    return None
