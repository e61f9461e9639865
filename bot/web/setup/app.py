"""The first step: the App is described here, created at GitHub, and its credentials come back."""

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
from bot.web.auth import visit
from bot.web.setup.forms import AppPlan, complaints, is_private
from config.repo import Mode

log = logging.getLogger(__name__)
routes = Blueprint("app", __name__)

SETTINGS = ("github_api_url", "public_url", "default_mode")


@routes.get("/app")
def form() -> str:
    if has_app(visit().settings):
        return _created()
    here = _browser_address()
    typed = {"public_url": "" if is_private(here) else here, "default_mode": "approve", "contents": "read"}
    return _form(typed, {})


@routes.post("/app")
def hand_over() -> ResponseReturnValue:
    """The manifest must be posted to GitHub by the browser, which takes a second form."""
    if has_app(visit().settings) or _half_an_app():
        raise Conflict("An App is set up already, here or in the environment.")
    try:
        plan = AppPlan.model_validate(request.form.to_dict() | _fixed())
    except ValidationError as error:
        return _form(request.form.to_dict(), complaints(error)), 422
    visit().runtime.vault.ensure_key()  # GitHub shows an App's key once, which is too late to find nowhere to put it
    sent = manifest(plan.suggest_name(), plan.public_url, plan.contents)
    sent["redirect_url"] = _browser_address() + url_for(".callback").removeprefix(request.script_root)
    g.form_action = f"'self' https: {urlsplit(plan.github).scheme}:"  # GitHub may redirect to a single sign-on
    state = _states().issue(**plan.model_dump())
    return render_template("setup/hand_over.html", plan=plan, manifest=sent, sent=json.dumps(sent), state=state)


@routes.get("/callback")
def callback() -> ResponseReturnValue:
    state, code = request.args.get("state", ""), request.args.get("code", "")
    if not code or (note := _states().note(state)) is None:
        raise Forbidden("This is not the answer to a request that this browser made lately. Nothing was stored.")
    if has_app(visit().settings):
        raise Conflict("An App is set up already. Delete the one that you have just created, in GitHub's settings.")
    plan = AppPlan.model_validate(note)
    try:
        created = convert(plan.github_api_url, code)
    except NotFound:
        raise BadRequest("GitHub's code is used or over an hour old. Delete the App there and start again.") from None
    except GitHubError as error:
        raise BadGateway(f"{error}. Reload this page within the hour to try again.") from None
    _store(plan, created)
    _states().spend(state)
    log.info("A GitHub App was set up", extra={"fields": {"app": created.id}})
    _agree_on_the_secret(created)
    return redirect(url_for("site.setup.model.form"), 303)


@routes.post("/mode")
def choose_mode() -> ResponseReturnValue:
    if (mode := request.form.get("default_mode")) not in get_args(Mode):
        raise BadRequest("The mode must be approve, gate or advise.")
    visit().runtime.vault.write("choices", {"default_mode": mode})
    return redirect(url_for(".form", saved=1), 303)


def _store(plan: AppPlan, created: NewApp) -> None:
    vault = visit().runtime.vault
    credentials = {
        "github_api_url": plan.github_api_url,
        "github_app_id": str(created.id),
        "github_private_key": created.private_key,
        "github_webhook_secret": created.webhook_secret or secrets.token_hex(32),
    }
    if not vault.add("app", credentials):
        raise Conflict("Another App was set up meanwhile. Delete the one that you have just created.")
    vault.write("choices", {"default_mode": plan.default_mode})


def _agree_on_the_secret(created: NewApp) -> None:
    """GitHub may have made none, or the environment may set another."""
    settings = visit().runtime.live.now()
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


def _form(typed: dict[str, str], errors: dict[str, str]) -> str:
    fixed = _fixed()
    return render_template("setup/app.html", typed=typed | fixed, fixed=fixed, errors=errors, half=_half_an_app())


def _created() -> str:
    settings, info, trouble = visit().settings, None, None
    try:
        info = App(settings).info
    except GitHubError as error:
        trouble = str(error)
    typed = {"default_mode": settings.default_mode}
    return render_template("setup/created.html", app=info, trouble=trouble, typed=typed, fixed=_fixed(), errors={})


def _fixed() -> dict[str, str]:
    """The fields that the environment has decided."""
    environment = visit().runtime.live.environment
    return {name: getattr(environment, name) for name in SETTINGS if is_set(environment, name)}


def _half_an_app() -> bool:
    """That half would win over the new App's own."""
    environment = visit().runtime.live.environment
    return bool(environment.github_app_id or environment.github_private_key)


def _states() -> AccessTokens:
    return AccessTokens(visit().runtime.database, "state", bound_to=visit().cookie)


def _browser_address() -> str:
    """Where the browser has its cookie. Behind a proxy, only its `Origin` knows."""
    origin = request.origin if request.origin and request.origin != "null" else None
    scheme = "https" if request.headers.get("X-Forwarded-Proto", "").startswith("https") else request.scheme
    return (origin or f"{scheme}://{request.host}") + request.script_root
