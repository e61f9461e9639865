"""The web app: the webhook receiver, health checks, set-up and the dashboard."""

from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from bot.service.runtime import Runtime
from bot.web import auth, health, receiver, site
from bot.web.responses import plain


def build(runtime: Runtime) -> Flask:
    app = Flask(__name__, static_folder=None)
    auth.configure_sessions(app, runtime.database)
    app.register_blueprint(receiver.blueprint(runtime))
    app.register_blueprint(health.blueprint(runtime))
    app.register_blueprint(site.blueprint(runtime))
    app.register_error_handler(HTTPException, _as_text)
    return app


def _as_text(error: HTTPException) -> Response:
    reply = plain(error.code or 500, error.description or error.name)
    reply.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return reply
