"""/setup: the pages that create the GitHub App, choose a model and install the App."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden

from bot.service.live_settings import has_app
from bot.store.access_tokens import AccessTokens
from bot.web.auth import browser
from bot.web.setup import app, install, model

NEEDS_LINK = (
    "Setting up starts from the link that diffjury printed when it started. A link works once, for a day."
    " Restart diffjury to get a new one."
)


def blueprint() -> Blueprint:
    routes = Blueprint("setup", __name__, url_prefix="/setup")
    routes.before_request(_guard)
    routes.add_url_rule("", view_func=enter)
    for step in (app, model, install):
        routes.register_blueprint(step.routes)
    return routes


def enter() -> ResponseReturnValue:
    """Exchanges the one-time link for a session, and redirects so that its key leaves the address bar."""
    links = AccessTokens(browser().runtime.database, "link")
    if request.method == "GET" and not has_app(browser().settings) and links.spend(request.args.get("key", "")):
        links.revoke_all()  # every start of the service printed its own link
        if not browser().came_by_link:  # a new session would empty the form
            browser().sign_in(by_link=True)
    else:
        _require_link_or_app()
    return redirect(
        url_for("site.setup.install.progress" if has_app(browser().settings) else "site.setup.app.form"), 303
    )


def _guard() -> None:
    if request.endpoint not in ("site.setup.enter", "site.setup.app.callback"):
        _require_link_or_app()


def _require_link_or_app() -> None:
    if not has_app(browser().settings) and not browser().came_by_link:
        raise Forbidden(NEEDS_LINK)
