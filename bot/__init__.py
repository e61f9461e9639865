"""The edges: the web, GitHub, git, jobs, storage and the command line."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flask import Flask

    from config.settings import Settings

__all__ = ["create_app"]


def create_app(settings: "Settings | None" = None) -> "Flask":
    """The receiver and the pages, for a WSGI server of your own. `diffjury worker` runs the jobs that it stores."""
    # Imported here, because every command of the command line imports this package.
    from bot import runtime, web
    from config.environment import read_settings

    settings = settings or read_settings()
    runtime.prepare(settings)
    return web.build(runtime.Runtime(settings, runtime.WEB_PATIENCE))
