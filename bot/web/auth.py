"""Who may see the pages: the admin token, signing in, and the browser session."""

import hmac
import logging
import re
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from flask import Blueprint, Flask, Request, current_app, g, redirect, render_template, request, session, url_for
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, CSRFProtect
from werkzeug.exceptions import Forbidden

from bot.service.live_settings import has_app
from bot.service.runtime import START_CONNECT_TIMEOUT, Runtime
from bot.store.access_tokens import LIFETIMES, LONG_TOKEN, AccessTokens, ensure_cookie_key
from bot.store.database import Database
from bot.store.vault import ensure_secret
from bot.web.responses import STORAGE_ERRORS
from config.settings import Settings

log = logging.getLogger(__name__)

BAD_FORM = "That form is out of date, or came from another site. Go back, reload the page and try again."


def token_file(settings: Settings) -> Path:
    return settings.data_dir / "admin-token"


def admin_token(settings: Settings) -> str:
    return settings.admin_token.get_secret_value() if settings.admin_token else ensure_secret(token_file(settings))


def announce(environment: Settings, address: str) -> None:
    """Tells the operator how to sign in. The set-up link goes to standard output, to keep it out of the log."""
    admin_token(environment)
    if not environment.admin_token:
        log.info("The dashboard's sign-in token is in %s", token_file(environment))
    runtime = Runtime(environment, START_CONNECT_TIMEOUT)
    try:
        if not has_app(runtime.live.now()):
            here = address.replace("//0.0.0.0:", "//localhost:").replace("//[::]:", "//localhost:")
            link = f"{environment.public_url or here}/setup?key={AccessTokens(runtime.database, 'link').issue()}"
            print(f"\nNo GitHub App is set up yet. Open this link, which works once:\n\n    {link}\n", flush=True)
    finally:
        runtime.close()


def configure_sessions(app: Flask, database: Database) -> None:
    """Sets up Flask's session cookie and Flask-WTF's CSRF tokens."""
    app.session_interface = CookieSessions(database)
    app.config.update(
        SESSION_COOKIE_NAME="diffjury",
        SESSION_COOKIE_SAMESITE="Lax",  # not Strict, because GitHub redirects the browser to the set-up page
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=int(LIFETIMES["session"]),
        WTF_CSRF_CHECK_DEFAULT=False,  # webhooks carry no token, so the pages call `check_form` themselves
        WTF_CSRF_FIELD_NAME="csrf",
        WTF_CSRF_SSL_STRICT=False,  # it compares the referrer with the Host header, which a proxy may rewrite
        WTF_CSRF_TIME_LIMIT=None,
    )
    CSRFProtect(app)


def load_cookie_key(database: Database) -> None:
    """Reads the key when a page first needs it, so that start-up, webhooks and health checks never wait for it."""
    current_app.secret_key = current_app.secret_key or ensure_cookie_key(database)


class CookieSessions(SecureCookieSessionInterface):
    """Flask's signed cookie, with its key from the database, and marked `Secure` behind a proxy too."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession:
        if self.get_cookie_name(app) in request.cookies:
            with suppress(*STORAGE_ERRORS):  # a page tries again, and shows the error
                load_cookie_key(self._database)
        return super().open_session(app, request) or SecureCookieSession()

    def get_cookie_secure(self, app: Flask) -> bool:
        return uses_https()


def uses_https() -> bool:
    """Whether the browser connected over HTTPS, directly or to a proxy."""
    return request.is_secure or request.headers.get("X-Forwarded-Proto", "").startswith("https")


def check_form() -> None:
    """Refuses a form that has no valid CSRF token, or that the browser says came from another origin.

    The token alone is not enough, because a site on another port or subdomain can set our cookie.
    """
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        raise Forbidden(BAD_FORM)
    try:
        current_app.extensions["csrf"].protect()
    except CSRFError:
        raise Forbidden(BAD_FORM) from None


@dataclass
class BrowserSession:
    """The visitor of the current request.

    The cookie holds only the id of a session in the database, so signing out also ends every copy of the cookie.
    """

    runtime: Runtime

    @cached_property
    def settings(self) -> Settings:
        return self.runtime.live.now()

    @property
    def id(self) -> str:
        return str(session.get("id", ""))

    @property
    def signed_in(self) -> bool:
        return self._stored is not None

    @property
    def came_by_link(self) -> bool:
        return bool(self._stored and self._stored["by_link"])

    def sign_in(self, *, by_link: bool = False) -> None:
        session.clear()
        session.permanent = True
        session["id"] = self._sessions.issue(by_link=by_link)

    def sign_out(self) -> None:
        self._sessions.spend(self.id)
        session.clear()

    @cached_property
    def _stored(self) -> dict[str, bool] | None:
        return self._sessions.note(self.id) if self.id else None

    @property
    def _sessions(self) -> AccessTokens:
        """The stored sessions. They are tied to the admin token, so changing it signs everyone out."""
        return AccessTokens(self.runtime.database, "session", admin_token(self.runtime.live.environment))


def browser() -> BrowserSession:
    return cast(BrowserSession, g.browser)


MAX_FAILURES_PER_MINUTE = 10
LOCAL_PATH = re.compile(r"(/[\w-]+)+", re.ASCII)


class SignInLimiter:
    """Limits wrong guesses of a short token.

    The limit is shared by all visitors, the operator included, because behind a proxy they all have one address.
    """

    def __init__(self) -> None:
        self._failures: deque[float] = deque(maxlen=MAX_FAILURES_PER_MINUTE)
        self._lock = threading.Lock()

    def check(self, typed: str, token: str) -> bool | None:
        """Returns whether `typed` is the token, or None if sign-in is locked."""
        with self._lock:
            locked = len(self._failures) == MAX_FAILURES_PER_MINUTE and time.monotonic() < self._failures[0] + 60
            if locked and len(token) < LONG_TOKEN:
                return None
            if not (correct := hmac.compare_digest(typed.encode(), token.encode())):
                self._failures.append(time.monotonic())
            return correct


def blueprint() -> Blueprint:
    routes, limiter = Blueprint("auth", __name__), SignInLimiter()

    @routes.get("/sign-in")
    def form() -> str:
        return render_template("sign_in.html")

    @routes.post("/sign-in")
    def submit() -> ResponseReturnValue:
        correct = limiter.check(request.form.get("token", "").strip(), admin_token(browser().runtime.live.environment))
        if correct is None:
            log.warning("Sign-in is locked for a minute. Use a token of %d characters to avoid this", LONG_TOKEN)
            return render_template("sign_in.html", error="Too many wrong tokens. Try again in a minute."), 429
        if not correct:
            log.warning("A sign-in with the wrong token was refused")
            return render_template("sign_in.html", error="That token is wrong."), 403
        browser().sign_in()
        next_path = request.args.get("next", "")
        return redirect(request.script_root + (next_path if LOCAL_PATH.fullmatch(next_path) else "/"), 303)

    @routes.post("/sign-out")
    def sign_out() -> ResponseReturnValue:
        browser().sign_out()
        return redirect(url_for(".form"), 303)

    return routes
