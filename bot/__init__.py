"""The edges: the web, GitHub, git, jobs, storage and the command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flask import Flask

    from config.settings import Settings

__all__ = ["create_app"]


def create_app(settings: "Settings | None" = None) -> "Flask":
    """The receiver and the pages, for a WSGI server of your own. `diffjury worker` runs the jobs that it stores."""
    # Imported here, because every command of the command line imports this package.
    from threading import Event

    from bot import web
    from bot.monitoring.metrics import FLUSH_SECONDS
    from bot.repeat import repeat
    from bot.service.runtime import WEB_CONNECT_TIMEOUT, Runtime, prepare
    from bot.web import auth
    from config.settings import read_settings

    settings = settings or read_settings()
    prepare(settings)
    auth.announce(settings, "")
    runtime = Runtime(settings, WEB_CONNECT_TIMEOUT)
    repeat(runtime.metrics.flush, FLUSH_SECONDS, Event())
    return web.build(runtime)
