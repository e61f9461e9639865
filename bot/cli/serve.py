"""`diffjury serve`: the receiver and a worker, in one command."""

import errno
import socket
import time
from pathlib import Path

import click

from bot.cli.options import CannotRun, env_file_option
from bot.cli.service import starting

PORT_SECONDS = 5
"""The children of a server that was just killed keep its port for a moment."""


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=3000, type=click.IntRange(0, 65_535), show_default=True, help="The port to listen on.")
@env_file_option
def command(host: str, port: int, env_file: Path | None) -> None:
    """Receive GitHub's webhooks and review pull requests."""
    host = host.strip("[]")
    _require_port(host, port)
    with starting(env_file) as settings:
        from bot.web.server import Server

    Server(settings, host, port).run()


def _require_port(host: str, port: int) -> None:
    """gunicorn would say the same in eleven lines of the log."""
    deadline = time.monotonic() + PORT_SECONDS
    while True:
        try:
            with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                return probe.bind((host, port))
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise CannotRun(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
            if time.monotonic() > deadline:
                raise CannotRun(f"Port {port} is in use. Stop what is using it, or give another --port.") from None
        time.sleep(0.1)
