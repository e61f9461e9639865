"""`diffjury serve`: the receiver and a worker, in one command."""

from pathlib import Path

import click

from bot.cli.options import env_file_option
from bot.cli.service import starting


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=3000, type=click.IntRange(0, 65_535), show_default=True, help="The port to listen on.")
@env_file_option
def command(host: str, port: int, env_file: Path | None) -> None:
    """Receive GitHub's webhooks and review pull requests."""
    with starting(env_file) as settings:
        from bot.web.server import Server

    Server(settings, host.strip("[]"), port).run()
