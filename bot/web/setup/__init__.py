"""/setup: from a one-time link to an App, a model, an installation and its first delivery."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden

from bot.service.live_settings import has_app
from bot.store.access_tokens import AccessTokens
from bot.web.auth import visit
from bot.web.setup import app, install, model

NEEDS_LINK = (
    "Setting up starts from the link that diffjury printed when it started. A link works once, for a day."
    " Restart diffjury to get a new one."
)


def blueprint() -> Blueprint:
    routes = Blueprint("setup", __name__, url_prefix="/setup")
    routes.before_request(_admit)
    routes.add_url_rule("", view_func=enter)
    for step in (app, model, install):
        routes.register_blueprint(step.routes)
    return routes


def enter() -> ResponseReturnValue:
    """Trades the link for a session, and takes it out of the address bar."""
    links = AccessTokens(visit().runtime.database, "link")
    if request.method == "GET" and not has_app(visit().settings) and links.spend(request.args.get("key", "")):
        links.revoke_all()  # each start printed one
        visit().sign_in(by_link=True)
    else:
        _require_link_until_there_is_an_app()
    return redirect(url_for("site.setup.app.form"), 303)


def _admit() -> None:
    if request.endpoint != "site.setup.enter":
        _require_link_until_there_is_an_app()


def _require_link_until_there_is_an_app() -> None:
    if not has_app(visit().settings) and not visit().came_by_link:
        raise Forbidden(NEEDS_LINK)
