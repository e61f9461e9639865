"""The connection to SQLite or PostgreSQL, and the few things that differ between them."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from config.settings import Settings

DAY = 86_400

LOCK_SECONDS = 30
SCHEMA_LOCK = int.from_bytes(b"diffjury")
POSTGRES_OPTIONS = {"connect_timeout": 3, "tcp_user_timeout": 5_000, "keepalives_idle": 5, "keepalives_interval": 2}
"""A server that has gone away is noticed in seconds, not after the kernel's quarter of an hour."""
DISK_FAULTS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / "diffjury.db"))
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except ValueError:  # its message quotes the URL, or the part of a password that it took for a port
        raise sa.exc.ArgumentError("DIFFJURY_DATABASE_URL is no URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise sa.exc.ArgumentError("DIFFJURY_DATABASE_URL must name a PostgreSQL database or a SQLite file")
    return url


def _engine(url: sa.URL) -> sa.Engine:
    common = {"pool_size": 10, "max_overflow": 5, "pool_timeout": LOCK_SECONDS, "hide_parameters": True}
    if url.get_backend_name() != "sqlite":
        options = {name: value for name, value in POSTGRES_OPTIONS.items() if name not in url.query}
        return sa.create_engine(url, connect_args=options, pool_pre_ping=True, **common)
    engine = sa.create_engine(url, connect_args={"timeout": LOCK_SECONDS, "isolation_level": "IMMEDIATE"}, **common)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    @sa.event.listens_for(engine, "handle_error")
    def classify(context: sa.engine.ExceptionContext) -> None:
        """DBOS waits out a lost connection. On any other error it drops the job, which then blocks its lane."""
        if getattr(context.original_exception, "sqlite_errorcode", 0) & 0xFF in DISK_FAULTS:
            context.is_disconnect, context.invalidate_pool_on_disconnect = True, False

    return engine


class Database:
    """Safe to share between threads, but not across a fork."""

    def __init__(self, url: sa.URL, connect_timeout: float = 30) -> None:
        """`patience` is how many seconds a caller waits for a server that is restarting."""
        self.engine = _engine(url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._patience = connect_timeout
        # SQLite waits for its one write lock by sleeping and trying again, so this process's threads queue here.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()

    @classmethod
    def open(cls, settings: Settings, connect_timeout: float = 30) -> "Database":
        """The database of these settings, created or brought up to date."""
        from bot.store.migrations import migrate

        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = cls(database_url(settings), connect_timeout)
        with database.changing_schema() as connection:
            migrate(connection)
        return database

    def read(self) -> sa.Connection:
        """Use it in a `with` block."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return self.engine.connect()
            except sa.exc.OperationalError:
                if self.is_sqlite or time.monotonic() > deadline:
                    raise
                time.sleep(0.25)

    def rows(self, query: sa.Executable, values: Mapping[str, Any] | None = None) -> Sequence[sa.Row[Any]]:
        """A read that a restart of the server does not break off: it is simply made again."""
        try:
            return self._rows(query, values)
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            return self._rows(query, values)

    def _rows(self, query: sa.Executable, values: Mapping[str, Any] | None) -> Sequence[sa.Row[Any]]:
        with self.read() as connection:
            return connection.execute(query, values).all()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. Keep it short and never nest it: SQLite has one writer at a time."""
        with self._turn, self.read() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def execute(self, statement: sa.Executable) -> int:
        """One statement that commits itself, and how many rows it changed.

        SQLite takes and frees its write lock within the one call, so never holds it while waiting for Python's.
        """
        with self._turn, self.read() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT", preserve_rowcount=True)
            return connection.execute(statement).rowcount

    @contextmanager
    def changing_schema(self) -> Iterator[sa.Connection]:
        """Processes that start together take turns, and one that dies midway leaves the schema as it was."""
        if self.is_sqlite:
            with FileLock(f"{self.engine.url.database}.lock"):
                self.execute(sa.text("PRAGMA journal_mode = WAL"))
                with self.write() as connection:
                    yield connection
        else:
            with self.write() as connection:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(SCHEMA_LOCK, sa.BigInteger))))
                yield connection

    def scrub(self) -> None:
        """SQLite's log holds on to deleted rows until later writes happen to cover them."""
        if self.is_sqlite:
            self.execute(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))

    def now(self) -> sa.ColumnElement[float]:
        """Seconds since the epoch by the database's clock, the one clock that all machines share."""
        if self.is_sqlite:
            return (sa.func.julianday("now") - sa.func.julianday("1970-01-01")) * DAY
        return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)

    def close(self) -> None:
        self.engine.dispose()


def insert(connection: sa.Connection | sa.Engine, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    return postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, *rows: Mapping[str, Any]) -> None:
    """Inserts each row, or sets its columns on the row with that primary key. All rows have the same columns."""
    if not rows:
        return
    statement = insert(connection, table)
    key = [column.name for column in table.primary_key]
    if changes := {name: statement.excluded[name] for name in rows[0] if name not in key}:
        connection.execute(statement.on_conflict_do_update(index_elements=key, set_=changes), rows)
    else:
        connection.execute(statement.on_conflict_do_nothing(index_elements=key), rows)


def inbox_url(url: sa.URL) -> sa.URL:
    return url.set(database=f"{str(url.database).removesuffix('.db')}-inbox.db")
