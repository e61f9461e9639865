"""Who may see the pages: the admin token, signing in, and the browser session."""

import hmac
import logging
import re
import secrets
import threading
import time
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

from flask import Blueprint, Response, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bot.service.live_settings import has_app
from bot.service.runtime import START_CONNECT_TIMEOUT, Runtime
from bot.store.access_tokens import LIFETIMES, AccessTokens
from bot.store.vault import ensure_secret
from config.settings import Settings

log = logging.getLogger(__name__)


LONG_TOKEN = 20
"""Characters. Trying tokens of this length one by one is hopeless, so no limit on tries has to protect them."""


def token_file(settings: Settings) -> Path:
    return settings.data_dir / "admin-token"


def admin_token(settings: Settings) -> str:
    return settings.admin_token.get_secret_value() if settings.admin_token else ensure_secret(token_file(settings))


def announce(environment: Settings, address: str) -> None:
    """Says how to get in. The link goes to standard output, so that it is not shipped off with the log."""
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


COOKIE = "diffjury"


@dataclass
class BrowserSession:
    runtime: Runtime
    cookie: str
    """Random. It opens nothing until it names a session, but it ties a form to the browser that was shown it."""

    @cached_property
    def settings(self) -> Settings:
        return self.runtime.live.now()

    @property
    def signed_in(self) -> bool:
        return self._session is not None

    @property
    def came_by_link(self) -> bool:
        return bool(self._session and self._session["by_link"])

    @property
    def csrf(self) -> str:
        self.cookie = self.cookie or secrets.token_urlsafe(32)
        return hmac.digest(self.cookie.encode(), b"csrf", "sha256").hex()

    def sent_own_form(self) -> bool:
        """Another port or subdomain can plant a cookie, so the browser's word on where the form was counts too."""
        if not self.cookie or request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
            return False
        return hmac.compare_digest(self.csrf.encode(), request.form.get("csrf", "").encode())

    def sign_in(self, *, by_link: bool = False) -> None:
        self.cookie = self._sessions.issue(by_link=by_link)

    def sign_out(self) -> None:
        self._sessions.spend(self.cookie)

    def keep(self, response: Response) -> None:
        """The cookie is Lax, not Strict, because GitHub sends the browser back to the set-up page."""
        if self.cookie and self.cookie != request.cookies.get(COOKIE):
            secure = request.is_secure or request.headers.get("X-Forwarded-Proto", "").startswith("https")
            age = int(LIFETIMES["session"])
            response.set_cookie(COOKIE, self.cookie, age, secure=secure, httponly=True, samesite="Lax")

    @cached_property
    def _session(self) -> dict[str, bool] | None:
        return self._sessions.note(self.cookie) if self.cookie else None

    @property
    def _sessions(self) -> AccessTokens:
        """Bound to the token, so that changing it signs everyone out."""
        return AccessTokens(self.runtime.database, "session", admin_token(self.runtime.live.environment))


def visit() -> BrowserSession:
    return cast(BrowserSession, g.visit)


TRIES_A_MINUTE = 10
OWN_PATH = re.compile(r"(/[\w-]+)+", re.ASCII)


class SignInLimiter:
    """Limited only for a short token. A proxy makes all visitors look alike, so a limit shuts the operator out too."""

    def __init__(self) -> None:
        self._wrong: deque[float] = deque(maxlen=TRIES_A_MINUTE)
        self._lock = threading.Lock()

    def check(self, typed: str, token: str) -> bool | None:
        """Whether it is the token, or None if too many lately were not."""
        with self._lock:
            used_up = len(self._wrong) == TRIES_A_MINUTE and time.monotonic() < self._wrong[0] + 60
            if used_up and len(token) < LONG_TOKEN:
                return None
            if not (right := hmac.compare_digest(typed.encode(), token.encode())):
                self._wrong.append(time.monotonic())
            return right


def blueprint() -> Blueprint:
    routes, tries = Blueprint("signin", __name__), SignInLimiter()

    @routes.get("/sign-in")
    def form() -> str:
        return render_template("signin.html")

    @routes.post("/sign-in")
    def submit() -> ResponseReturnValue:
        right = tries.check(request.form.get("token", "").strip(), admin_token(visit().runtime.live.environment))
        if right is None:
            log.warning("Sign-in is shut for a minute. With a token of %d characters it never is", LONG_TOKEN)
            return render_template("signin.html", error="Too many wrong tokens. Try again in a minute."), 429
        if not right:
            log.warning("A sign-in with the wrong token was refused")
            return render_template("signin.html", error="That is not the token."), 403
        visit().sign_in()
        wanted = request.args.get("next", "")
        return redirect(request.script_root + (wanted if OWN_PATH.fullmatch(wanted) else "/"), 303)

    @routes.post("/sign-out")
    def leave() -> ResponseReturnValue:
        visit().sign_out()
        return redirect(url_for(".form"), 303)

    return routes
