"""Alembic's revisions, applied at every start."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from filelock import FileLock

from bot.store.database import Database

ADVISORY_LOCK = int.from_bytes(b"diffjury")


def migrate(database: Database) -> None:
    with changing_schema(database) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(config, "head")


@contextmanager
def changing_schema(database: Database) -> Iterator[sa.Connection]:
    """Processes that start together take turns, and one that dies midway leaves the schema as it was."""
    if database.is_sqlite:
        with FileLock(f"{database.engine.url.database}.lock"):
            database.execute(sa.text("PRAGMA journal_mode = WAL"))
            with database.write() as connection:
                yield connection
    else:
        with database.write() as connection:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(ADVISORY_LOCK, sa.BigInteger))))
            yield connection
