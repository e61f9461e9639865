"""`diffjury serve`, `worker` and `backup`: the commands that run and maintain the service."""

import errno
import signal
import socket
from pathlib import Path
from typing import TYPE_CHECKING

import click
import tenacity

from bot.cli.options import CannotRun, env_file_option, load_settings

if TYPE_CHECKING:
    from config.settings import Settings

PORT_SECONDS = 5
"""How long to wait for the port. The children of a killed server hold it for a moment."""


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=3000, type=click.IntRange(0, 65_535), show_default=True, help="The port to listen on.")
@env_file_option
def serve(host: str, port: int, env_file: Path | None) -> None:
    """Receive GitHub's webhooks and review pull requests."""
    listener = _bind(host.strip("[]"), port)
    settings = _start(env_file)

    from bot.web import server

    raise SystemExit(server.serve(settings, listener))


def _bind(host: str, port: int) -> socket.socket:
    """Binds a socket to the port, or fails with a one-line message."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: getattr(error, "errno", None) == errno.EADDRINUSE),
        stop=tenacity.stop_after_delay(PORT_SECONDS),
        wait=tenacity.wait_fixed(0.1),
    )
    try:
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        retrying(listener.bind, (host, port))
    except tenacity.RetryError:
        raise CannotRun(f"Port {port} is in use. Stop what is using it, or give another --port.") from None
    except OSError as error:
        raise CannotRun(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    return listener


@click.command()
@env_file_option
def worker(env_file: Path | None) -> None:
    """Review pull requests that another process received."""
    settings = _start(env_file)

    from bot.service.process import run_worker
    from bot.service.runtime import Runtime

    run_worker(Runtime(settings), (signal.SIGTERM, signal.SIGINT))


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@env_file_option
def backup(folder: Path, env_file: Path | None) -> None:
    """Copy the SQLite database into FOLDER, while the service runs. To restore, use FOLDER as the data folder."""
    import sqlite3

    from sqlalchemy.exc import ArgumentError

    from bot.store.backup import back_up
    from bot.store.database import database_url
    from bot.store.vault import KEY_FILE

    settings = load_settings(env_file)
    try:
        url = database_url(settings)
        if url.get_backend_name() != "sqlite":
            raise CannotRun("The database is PostgreSQL: back it up with pg_dump.")
        copies = back_up(url, folder)
    except (OSError, sqlite3.Error, ArgumentError) as error:
        raise CannotRun(f"No back-up was made: {error}") from None
    click.echo("\n".join(map(str, copies)))
    if (key := settings.data_dir / KEY_FILE).exists():
        click.echo(f"Settings saved at /setup need {key}, which was not copied. Back it up separately.", err=True)


def _start(env_file: Path | None) -> "Settings":
    """Loads the settings, sets up logging, and creates or upgrades storage."""
    settings = load_settings(env_file)

    import sqlalchemy as sa
    from alembic.util import CommandError

    from bot.diffs import GitCache
    from bot.monitoring import logs
    from bot.service.runtime import prepare
    from bot.store.vault import CannotDecrypt

    logs.configure(settings)
    try:
        GitCache(settings.data_dir / "git", settings.git_cache_mb).remove_partial_downloads()  # the disk may be full
        prepare(settings)
    except CannotDecrypt as error:
        raise CannotRun(str(error)) from None
    except OSError as error:
        raise CannotRun(f"Cannot use the data folder (DIFFJURY_DATA_DIR): {error}") from None
    except sa.exc.ArgumentError:
        raise CannotRun("DIFFJURY_DATABASE_URL must look like postgresql://user:password@host/database") from None
    except sa.exc.DBAPIError as error:
        raise CannotRun(f"Cannot open the database: {str(error.orig).splitlines()[0]}") from None
    except CommandError as error:
        raise CannotRun(f"The database was written by a newer diffjury than this one. {error}") from None
    return settings
