"""Set-up, step 1: describes the App, sends the operator to GitHub to create it, and stores its credentials."""

import json
import logging
import secrets
from typing import get_args
from urllib.parse import urlsplit

from flask import Blueprint, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import BadGateway, BadRequest, Conflict, Forbidden

from bot.github import App
from bot.github.manifest import NewApp, convert, manifest
from bot.service.live_settings import has_app, is_set
from bot.store.access_tokens import AccessTokens
from bot.types import GitHubError, NotFound
from bot.web.auth import browser, uses_https
from bot.web.setup.forms import AddressForm, AppForm, field_errors
from bot.web.setup.install import update_webhook
from config.repo import Mode
from config.settings import is_private

log = logging.getLogger(__name__)
routes = Blueprint("app", __name__)

SETTINGS = ("github_api_url", "public_url", "default_mode")
DELETE_UNUSED = "Delete the App that GitHub made, under Settings, Developer settings, GitHub Apps, and start again."
SIGN_IN_AND_RELOAD = (
    "GitHub made the App, but this browser is no longer signed in, so nothing is stored yet. In another tab, open the"
    " link that diffjury printed at its last start, or sign in if it printed none. Then reload this page, within an"
    f" hour. If that is too late: {DELETE_UNUSED}"
)


@routes.get("/app")
def form() -> str:
    return _render_created({}, {}) if has_app(browser().settings) else new()


@routes.get("/app/new")
def new() -> str:
    """Shows the form for a first App or a replacement, with the answers that this browser last gave."""
    settings, here = browser().settings, _browser_address()
    typed = {
        "public_url": "" if is_private(here) else here + ("/webhook" if request.script_root else ""),
        "github_api_url": settings.github_web_url if settings.is_stored("github_api_url") else "",
        "default_mode": settings.default_mode,
        "contents": "read",
    }
    fixed, errors = _set_by_environment(), {}
    if "app_form" in session:
        typed |= session["app_form"]
        try:
            AppForm.read(typed, fixed)
        except ValidationError as error:
            errors = field_errors(error)
    return render_template(
        "setup/app.html", typed=typed | fixed, fixed=fixed, errors=errors, in_environment=_app_in_environment()
    )


@routes.post("/app")
def submit() -> ResponseReturnValue:
    """Keeps the answers and redirects, even after a mistake, so that the browser's Back button works on every page."""
    if not _may_store(request.form.get("replaces", "")):
        raise Conflict("An App is set up already, here or in the environment.")
    typed = {name: request.form.get(name, "") for name in AppForm.model_fields}
    session.update(app_form=typed, address=_browser_address())
    return redirect(url_for(".confirm"), 303)


@routes.get("/app/confirm")
def confirm() -> ResponseReturnValue:
    """Shows a second form, with which the browser posts the App's manifest to GitHub."""
    try:
        plan = AppForm.read(session.get("app_form", {}), _set_by_environment())
    except ValidationError:
        return redirect(url_for(".new" if "app_form" in session else ".form"), 303)
    if not _may_store(plan.replaces):
        return redirect(url_for(".form"), 303)
    browser().runtime.vault.ensure_key()  # fail now if storing would fail: GitHub gives the App's key only once
    sent = manifest(plan.suggest_name(), plan.public_url, plan.contents)
    sent["redirect_url"] = session["address"] + url_for(".callback").removeprefix(request.script_root)
    g.form_action = f"'self' https: {urlsplit(plan.github).scheme}:"  # GitHub may redirect to a single sign-on
    state = _state_tokens().issue(**plan.model_dump())
    return render_template("setup/confirm.html", plan=plan, manifest=sent, sent=json.dumps(sent), state=state)


@routes.get("/callback")
def callback() -> ResponseReturnValue:
    """Stores the App that GitHub made. Any session that may set up can finish, since a restart can end the first."""
    if not (browser().signed_in if has_app(browser().settings) else browser().came_by_link):
        raise Forbidden(SIGN_IN_AND_RELOAD)
    state, code = request.args.get("state", ""), request.args.get("code", "")
    if not code or (note := _state_tokens().note(state)) is None:
        raise Forbidden(
            f"That set-up is finished, has expired, or was not started here. If it left an unused App: {DELETE_UNUSED}"
        )
    plan = AppForm.model_construct(**note)
    if not _may_store(plan.replaces):
        raise Conflict("An App is set up already. Delete the one that you have just created, in GitHub's settings.")
    try:
        created = convert(plan.github_api_url, code)
    except NotFound:
        raise BadRequest(f"GitHub's code is used or over an hour old. {DELETE_UNUSED}") from None
    except GitHubError as error:
        raise BadGateway(f"{error}. Reload this page within the hour to try again.") from None
    _store(plan, created)
    _state_tokens().spend(state)
    session.pop("app_form", None)
    log.info("A GitHub App was set up", extra={"fields": {"app": created.id}})
    _sync_webhook_secret(created)
    return redirect(url_for("site.setup.install.progress" if plan.replaces else "site.setup.model.form"), 303)


@routes.post("/mode")
def choose_mode() -> ResponseReturnValue:
    if (mode := request.form.get("default_mode")) not in get_args(Mode):
        raise BadRequest("The mode must be approve, gate, advise or silent.")
    browser().runtime.vault.write("choices", {"default_mode": mode})
    flash("Saved. It applies from the next review.")
    return redirect(url_for(".form"), 303)


@routes.post("/address")
def change_address() -> ResponseReturnValue:
    typed = {"public_url": request.form.get("public_url", "")}
    try:
        address = AddressForm.read(typed, _set_by_environment() | {"github_api_url": browser().settings.github_api_url})
    except ValidationError as error:
        return _render_created(typed, field_errors(error)), 422
    return update_webhook(f"{address.public_url}/webhook")


def _may_store(replaces: str) -> bool:
    """Whether a new App may be stored. To replace the present one, the form must name its id."""
    return not _app_in_environment() and replaces == (browser().settings.github_app_id or "")


def _store(plan: AppForm, created: NewApp) -> None:
    vault = browser().runtime.vault
    credentials = {
        "github_api_url": plan.github_api_url,
        "github_app_id": str(created.id),
        "github_private_key": created.private_key,
        "github_webhook_secret": created.webhook_secret or secrets.token_hex(32),
    }
    if plan.replaces:
        vault.write("app", credentials)
    elif not vault.add("app", credentials):
        raise Conflict("Another App was set up meanwhile. Delete the one that you have just created.")
    vault.write("choices", {"default_mode": plan.default_mode})


def _sync_webhook_secret(created: NewApp) -> None:
    """Sends our webhook secret to GitHub, if GitHub generated none or the environment sets a different one."""
    settings = browser().runtime.live.now()
    if settings.github_webhook_secret:
        secret = settings.github_webhook_secret.get_secret_value()
        try:
            if secret != created.webhook_secret:
                App(settings).set_webhook(secret)
        except GitHubError as error:
            advice = "Go back to set-up, which offers to send it again once a delivery has been refused"
            raise BadGateway(
                f"The App is stored, but its webhook secret could not be set. {error}. {advice}."
            ) from None


def _render_created(typed: dict[str, str], errors: dict[str, str]) -> str:
    settings, fixed, info, github_error = browser().settings, _set_by_environment(), None, None
    try:
        info = App(settings).info
    except GitHubError as error:
        github_error = str(error)
    return render_template(
        "setup/created.html",
        app=info,
        github_error=github_error,
        typed={"default_mode": settings.default_mode} | typed | fixed,
        fixed=fixed,
        errors=errors,
        in_environment=_app_in_environment(),
    )


def _set_by_environment() -> dict[str, str]:
    """Returns the form fields that environment variables set."""
    environment = browser().runtime.live.environment
    return {name: getattr(environment, name) for name in SETTINGS if is_set(environment, name)}


def _app_in_environment() -> bool:
    """Whether the environment sets an App id or key, which would override the new App's."""
    environment = browser().runtime.live.environment
    return bool(environment.github_app_id or environment.github_private_key)


def _state_tokens() -> AccessTokens:
    return AccessTokens(browser().runtime.database, "state")


def _browser_address() -> str:
    """Returns this service's address as the browser sees it. Behind a proxy, only `Origin` has that."""
    origin = request.origin if request.origin and request.origin != "null" else None
    scheme = "https" if uses_https() else "http"
    return (origin or f"{scheme}://{request.host}") + request.script_root
