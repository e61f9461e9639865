"""Everything that a browser sees, behind one guard. A page is private unless it is named in `OPEN`."""

import logging

from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException, ServiceUnavailable

from bot.service.runtime import Runtime
from bot.store.vault import Locked
from bot.web import auth, dashboard, display, setup
from bot.web.auth import COOKIE, BrowserSession, visit
from bot.web.responses import STORAGE_ERRORS

log = logging.getLogger(__name__)

OPEN = {"site.static", "site.signin.form", "site.signin.submit", "site.setup.enter"}
MAX_FORM_BYTES = 64 * 1024
POLICY = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action {}"
"""No script runs on any page, ours included."""
HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "strict-origin"}


def blueprint(runtime: Runtime) -> Blueprint:
    site = Blueprint("site", __name__, template_folder="templates", static_folder="static")
    for part in (auth.blueprint(), setup.blueprint(), dashboard.routes):
        site.register_blueprint(part)
    for shown in display.FILTERS:
        site.add_app_template_filter(shown)
    site.context_processor(lambda: {"visit": visit(), "menu": dashboard.MENU})
    site.before_request(lambda: _guard(runtime))
    site.after_request(_protect)
    site.register_error_handler(HTTPException, _problem)
    for kind in (Locked, *STORAGE_ERRORS):
        site.register_error_handler(kind, _storage_problem)
    return site


def _guard(runtime: Runtime) -> ResponseReturnValue | None:
    g.visit = BrowserSession(runtime, request.cookies.get(COOKIE, ""))
    request.max_content_length = MAX_FORM_BYTES
    reading = request.method in ("GET", "HEAD")
    if not reading and not visit().sent_own_form():
        raise Forbidden("That form is out of date, or came from another site. Go back, reload the page and try again.")
    if request.endpoint in OPEN or visit().signed_in:
        return None
    return redirect(url_for("site.signin.form", next=request.path if reading and request.path != "/" else None), 303)


def _protect(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers["Content-Security-Policy"] = POLICY.format(g.get("form_action", "'self'"))
    response.headers.setdefault("Cache-Control", "no-store")
    visit().keep(response)
    return response


def _problem(error: HTTPException) -> ResponseReturnValue:
    return render_template("problem.html", error=error), error.code or 500


def _storage_problem(error: Exception) -> ResponseReturnValue:
    log.error("%s", error if isinstance(error, Locked) else "A page could not use its storage", exc_info=error)
    return _problem(ServiceUnavailable("The database or the data folder cannot be used just now. The log says why."))
