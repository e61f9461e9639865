"""`diffjury serve`, `worker` and `backup`: the commands that run and maintain the service."""

import errno
import gc
import os
import signal
import socket
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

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
    host = host.strip("[]")
    _require_port(host, port)
    with _starting(env_file) as settings:
        from bot.web.server import Server

    Server(settings, host, port).run()


def _require_port(host: str, port: int) -> None:
    """Fails with a one-line message if the port cannot be used. gunicorn's own error takes eleven lines."""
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


@click.command()
@env_file_option
def worker(env_file: Path | None) -> None:
    """Review pull requests that another process received."""
    with _starting(env_file) as settings:
        from bot.queue.inbox import WakeupPipe
        from bot.service.process import run_worker
        from bot.service.runtime import Runtime

    stop = WakeupPipe()  # unlike an Event, it takes no lock, so a signal handler may use it

    def wait_for_stop() -> None:
        stop.wait(None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait for the drain

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.notify())
    run_worker(Runtime(settings), wait_for_stop)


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


@contextmanager
def _starting(env_file: Path | None) -> Iterator["Settings"]:
    """Loads the settings and sets up logging. A child process upgrades storage while the block does its imports.

    The garbage collector is off during the imports, which are then frozen. Otherwise it would write to their memory
    pages, and forked processes could no longer share them.
    """
    gc.disable()
    settings = load_settings(env_file)

    from bot.monitoring import logs
    from bot.service import runtime  # noqa: F401 (imported before the fork, because both processes need it)

    logs.configure(settings)
    if (child := os.fork()) == 0:  # so that migrations leave nothing in this process's memory
        _prepare_and_exit(settings)
    yield settings
    if os.waitpid(child, 0)[1]:
        raise SystemExit(CannotRun.exit_code)
    gc.freeze()
    gc.enable()


def _prepare_and_exit(settings: "Settings") -> NoReturn:
    try:
        _prepare(settings)
        os._exit(0)
    except CannotRun as error:
        error.show()
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    finally:
        os._exit(1)


def _prepare(settings: "Settings") -> None:
    import sqlalchemy as sa
    from alembic.util import CommandError

    from bot.service.runtime import prepare
    from bot.store.vault import Locked

    try:
        prepare(settings)
    except Locked as error:
        raise CannotRun(str(error)) from None
    except OSError as error:
        raise CannotRun(f"Cannot use the data folder (DIFFJURY_DATA_DIR): {error}") from None
    except sa.exc.ArgumentError:
        raise CannotRun("DIFFJURY_DATABASE_URL must look like postgresql://user:password@host/database") from None
    except sa.exc.DBAPIError as error:
        raise CannotRun(f"Cannot open the database: {str(error.orig).splitlines()[0]}") from None
    except CommandError as error:
        raise CannotRun(f"The database was written by a newer diffjury than this one. {error}") from None
