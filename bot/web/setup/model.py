"""Set-up, step 2: tests the model settings, and stores them if the model answers."""

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from bot.doctor import Diagnosis, examine_model
from bot.doctor.model import server_name
from bot.service.live_settings import MODEL_FIELDS, conflicts, is_set, overlay
from bot.store.model_seen import forget_model, has_lost_model, remember_model
from bot.web.auth import browser
from bot.web.setup.forms import field_errors, model_values

routes = Blueprint("model", __name__)

KEY = "openai_api_key"
SEALED = "sealed:"
"""Starts the value of the key's field when a refused form carries the typed key, encrypted, to the next try."""


@routes.get("/model")
def form() -> str:
    return _render_form(_values_in_force(), {})


@routes.post("/model")
def save() -> ResponseReturnValue:
    runtime, fixed = browser().runtime, _fixed_fields()
    typed = {name: request.form.get(name, "").strip() for name in MODEL_FIELDS if name not in fixed}
    if typed.get(KEY, "").startswith(SEALED):
        if (key := runtime.vault.unseal(typed.pop(KEY).removeprefix(SEALED))) is None:
            return _render_form(typed, {KEY: "Empty this field, and enter the whole key again."}), 422
        typed[KEY] = key
    server = {"openai_base_url": _values_in_force()["openai_base_url"]}
    try:
        values = model_values(server | typed, runtime.vault.read().get("model", {}))
    except ValidationError as error:
        return _render_form(typed, field_errors(error)), 422
    if typed and KEY not in fixed and not values.keys() & {KEY, "openai_base_url"}:
        return _render_form(typed, {KEY: "Give a key, or the address of a server that needs none."}), 422
    results = list(examine_model(overlay(runtime.live.environment, {"model": values}) if typed else browser().settings))
    if results[-1].status == "problem":
        return _render_form(typed, {}, failure=results[-1]), 422
    if typed:
        remember_model(runtime.database)
        runtime.vault.write("model", values)
    flash(" ".join(["Saved." if typed else "", *(each.message for each in results)]).strip())
    return redirect(url_for("site.setup.install.progress"), 303)


@routes.get("/model/forget")
def confirm_forgetting() -> str:
    environment = browser().runtime.live.environment
    return render_template("setup/forget.html", next_server=environment.has_model and server_name(environment))


@routes.post("/model/forget")
def forget() -> ResponseReturnValue:
    """Deletes the stored model settings, so that the environment's model is used, or else only the analyzers."""
    runtime = browser().runtime
    runtime.vault.forget("model")
    if not runtime.live.environment.has_model:
        forget_model(runtime.database)
    return redirect(url_for(".form"), 303)


def _values_in_force() -> dict[str, str]:
    return {name: str(getattr(browser().settings, name) or "") for name in MODEL_FIELDS if name != KEY}


def _fixed_fields() -> set[str]:
    """Returns the fields that the environment decides. Its key stays with its server, so the two are fixed together."""
    environment, settings = browser().runtime.live.environment, browser().settings
    if environment.has_model and not any(map(settings.is_stored, MODEL_FIELDS)):
        return set(MODEL_FIELDS)
    fixed = {name for name in MODEL_FIELDS if is_set(environment, name) and not settings.is_stored(name)}
    return fixed | {"openai_base_url"} if KEY in fixed else fixed


def _render_form(typed: dict[str, str], errors: dict[str, str], failure: Diagnosis | None = None) -> str:
    runtime, settings, fixed = browser().runtime, browser().settings, _fixed_fields()
    shown = typed | {name: value for name, value in _values_in_force().items() if name in fixed}
    if shown.get(KEY):
        shown[KEY] = SEALED + runtime.vault.seal(shown[KEY])
    return render_template(
        "setup/model.html",
        typed=shown,
        fixed=fixed,
        errors=errors,
        failure=failure,
        from_environment=len(fixed) == len(MODEL_FIELDS),
        lost=has_lost_model(runtime.database, settings),
        conflicts=list(conflicts(runtime.live.environment, {"model": runtime.vault.read().get("model", {})})),
    )
