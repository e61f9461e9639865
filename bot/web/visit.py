"""One request from a browser: who sent it, and whether they meant to."""

import hmac
import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from flask import Response, g, request

from bot.runtime import Runtime
from bot.store.passes import LIFETIMES, Passes
from bot.web.access import admin_token
from config.settings import Settings

COOKIE = "diffjury"


@dataclass
class Visit:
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
    def _sessions(self) -> Passes:
        """Bound to the token, so that changing it signs everyone out."""
        return Passes(self.runtime.database, "session", admin_token(self.runtime.live.environment))


def visit() -> Visit:
    return cast(Visit, g.visit)
