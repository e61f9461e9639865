"""Registers the pages and guards them. Each needs a sign-in, unless it is in `PUBLIC_ENDPOINTS`."""

import logging

from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, ServiceUnavailable

from bot.service.runtime import Runtime
from bot.store.vault import CannotDecrypt
from bot.web import auth, dashboard, display, setup
from bot.web.auth import BrowserSession, browser
from bot.web.responses import STORAGE_ERRORS

log = logging.getLogger(__name__)

PUBLIC_ENDPOINTS = {"site.static", "site.auth.form", "site.auth.submit", "site.setup.enter", "site.setup.app.callback"}
MAX_FORM_BYTES = 64 * 1024
CSP = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action {}"
"""The content security policy. It allows no scripts at all."""
HEADERS = {"X-Content-Type-Options": "nosniff", "Referrer-Policy": "strict-origin"}


def blueprint(runtime: Runtime) -> Blueprint:
    site = Blueprint("site", __name__, template_folder="templates", static_folder="static")
    for part in (auth.blueprint(), setup.blueprint(), dashboard.routes):
        site.register_blueprint(part)
    for function in display.FILTERS:
        site.add_app_template_filter(function)
    site.context_processor(lambda: {"browser": browser(), "menu": dashboard.MENU})
    site.before_request(lambda: _guard(runtime))
    site.after_request(_add_security_headers)
    site.register_error_handler(HTTPException, _error_page)
    for kind in (CannotDecrypt, *STORAGE_ERRORS):
        site.register_error_handler(kind, _storage_error_page)
    return site


def _guard(runtime: Runtime) -> ResponseReturnValue | None:
    g.browser = BrowserSession(runtime)
    if request.endpoint != "site.static":
        auth.load_cookie_key(runtime.database)
    request.max_content_length = MAX_FORM_BYTES
    reading = request.method in ("GET", "HEAD")
    if not reading:
        auth.check_form()
    if request.endpoint in PUBLIC_ENDPOINTS or browser().signed_in:
        return None
    return redirect(url_for("site.auth.form", next=request.path if reading and request.path != "/" else None), 303)


def _add_security_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers["Content-Security-Policy"] = CSP.format(g.get("form_action", "'self'"))
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _error_page(error: HTTPException) -> ResponseReturnValue:
    return render_template("error.html", error=error), error.code or 500


def _storage_error_page(error: Exception) -> ResponseReturnValue:
    log.error("%s", error if isinstance(error, CannotDecrypt) else "A page could not use its storage", exc_info=error)
    return _error_page(ServiceUnavailable("The database or the data folder cannot be used just now. The log says why."))
