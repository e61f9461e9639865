"""Signing in with the operator's token, and out again."""

import hmac
import logging
import re
import threading
import time
from collections import deque

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from bot.web.access import LONG_TOKEN, admin_token
from bot.web.visit import visit

log = logging.getLogger(__name__)

TRIES_A_MINUTE = 10
OWN_PATH = re.compile(r"(/[\w-]+)+", re.ASCII)


class Tries:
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
    routes, tries = Blueprint("signin", __name__), Tries()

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
