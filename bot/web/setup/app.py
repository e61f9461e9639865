"""Set-up, step 1: describes the App, sends the operator to GitHub to create it, and stores its credentials."""

import json
import logging
import secrets
from typing import get_args
from urllib.parse import urlsplit

from flask import Blueprint, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import BadGateway, BadRequest, Conflict, Forbidden

from bot.github import App
from bot.github.manifest import NewApp, convert, manifest
from bot.service.live_settings import has_app, is_set
from bot.store.access_tokens import AccessTokens
from bot.types import GitHubError, NotFound
from bot.web.auth import browser, uses_https
from bot.web.setup.forms import AppForm, field_errors, is_private
from config.repo import Mode

log = logging.getLogger(__name__)
routes = Blueprint("app", __name__)

SETTINGS = ("github_api_url", "public_url", "default_mode")


@routes.get("/app")
def form() -> str:
    if has_app(browser().settings):
        return _render_created()
    here = _browser_address()
    typed = {"public_url": "" if is_private(here) else here, "default_mode": "approve", "contents": "read"}
    return _render_form(typed, {})


@routes.post("/app")
def confirm() -> ResponseReturnValue:
    """Shows a second form, with which the browser posts the App's manifest to GitHub."""
    if has_app(browser().settings) or _partly_set():
        raise Conflict("An App is set up already, here or in the environment.")
    try:
        plan = AppForm.model_validate(request.form.to_dict() | _set_by_environment())
    except ValidationError as error:
        return _render_form(request.form.to_dict(), field_errors(error)), 422
    browser().runtime.vault.ensure_key()  # fail now if storing would fail: GitHub gives the App's key only once
    sent = manifest(plan.suggest_name(), plan.public_url, plan.contents)
    sent["redirect_url"] = _browser_address() + url_for(".callback").removeprefix(request.script_root)
    g.form_action = f"'self' https: {urlsplit(plan.github).scheme}:"  # GitHub may redirect to a single sign-on
    state = _state_tokens().issue(**plan.model_dump())
    return render_template("setup/confirm.html", plan=plan, manifest=sent, sent=json.dumps(sent), state=state)


@routes.get("/callback")
def callback() -> ResponseReturnValue:
    state, code = request.args.get("state", ""), request.args.get("code", "")
    if not code or (note := _state_tokens().note(state)) is None:
        raise Forbidden("This browser did not start that set-up, or it has expired. Nothing was stored.")
    if has_app(browser().settings):
        raise Conflict("An App is set up already. Delete the one that you have just created, in GitHub's settings.")
    plan = AppForm.model_validate(note)
    try:
        created = convert(plan.github_api_url, code)
    except NotFound:
        raise BadRequest("GitHub's code is used or over an hour old. Delete the App there and start again.") from None
    except GitHubError as error:
        raise BadGateway(f"{error}. Reload this page within the hour to try again.") from None
    _store(plan, created)
    _state_tokens().spend(state)
    log.info("A GitHub App was set up", extra={"fields": {"app": created.id}})
    _sync_webhook_secret(created)
    return redirect(url_for("site.setup.model.form"), 303)


@routes.post("/mode")
def choose_mode() -> ResponseReturnValue:
    if (mode := request.form.get("default_mode")) not in get_args(Mode):
        raise BadRequest("The mode must be approve, gate, advise or silent.")
    browser().runtime.vault.write("choices", {"default_mode": mode})
    return redirect(url_for(".form", saved=1), 303)


def _store(plan: AppForm, created: NewApp) -> None:
    vault = browser().runtime.vault
    credentials = {
        "github_api_url": plan.github_api_url,
        "github_app_id": str(created.id),
        "github_private_key": created.private_key,
        "github_webhook_secret": created.webhook_secret or secrets.token_hex(32),
    }
    if not vault.add("app", credentials):
        raise Conflict("Another App was set up meanwhile. Delete the one that you have just created.")
    vault.write("choices", {"default_mode": plan.default_mode})


def _sync_webhook_secret(created: NewApp) -> None:
    """Sends our webhook secret to GitHub, if GitHub generated none or the environment sets a different one."""
    settings = browser().runtime.live.now()
    if settings.github_webhook_secret:
        secret = settings.github_webhook_secret.get_secret_value()
        try:
            if secret != created.webhook_secret:
                App(settings).set_webhook_secret(secret)
        except GitHubError as error:
            advice = "Set one secret in the App's settings on GitHub and in GITHUB_WEBHOOK_SECRET"
            raise BadGateway(
                f"The App is stored, but its webhook secret could not be set. {error}. {advice}."
            ) from None


def _render_form(typed: dict[str, str], errors: dict[str, str]) -> str:
    fixed = _set_by_environment()
    return render_template("setup/app.html", typed=typed | fixed, fixed=fixed, errors=errors, partly_set=_partly_set())


def _render_created() -> str:
    settings, info, github_error = browser().settings, None, None
    try:
        info = App(settings).info
    except GitHubError as error:
        github_error = str(error)
    typed = {"default_mode": settings.default_mode}
    return render_template(
        "setup/created.html", app=info, github_error=github_error, typed=typed, fixed=_set_by_environment(), errors={}
    )


def _set_by_environment() -> dict[str, str]:
    """Returns the form fields that environment variables set."""
    environment = browser().runtime.live.environment
    return {name: getattr(environment, name) for name in SETTINGS if is_set(environment, name)}


def _partly_set() -> bool:
    """Whether the environment sets an App id or key, which would override the new App's."""
    environment = browser().runtime.live.environment
    return bool(environment.github_app_id or environment.github_private_key)


def _state_tokens() -> AccessTokens:
    return AccessTokens(browser().runtime.database, "state", bound_to=browser().id)


def _browser_address() -> str:
    """Returns this service's address as the browser sees it. Behind a proxy, only `Origin` has that."""
    origin = request.origin if request.origin and request.origin != "null" else None
    scheme = "https" if uses_https() else "http"
    return (origin or f"{scheme}://{request.host}") + request.script_root
