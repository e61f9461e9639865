"""The connection to SQLite or PostgreSQL, and the few things that differ between them."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

import sqlalchemy as sa
import tenacity
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from bot.store.migrations import migrate
from config.settings import Settings

DAY = 86_400

LOCK_SECONDS = 30
SCHEMA_LOCK = int.from_bytes(b"diffjury")
POSTGRES_OPTIONS = {"connect_timeout": 3, "tcp_user_timeout": 5_000, "keepalives_idle": 5, "keepalives_interval": 2}
"""With these, a lost server is noticed in seconds. The kernel's default is 15 minutes."""
DISK_ERRORS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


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
        """Reports a disk error as a lost connection, which DBOS retries.

        On any other error DBOS abandons the job, which then blocks the jobs behind it.
        """
        if getattr(context.original_exception, "sqlite_errorcode", 0) & 0xFF in DISK_ERRORS:
            context.is_disconnect, context.invalidate_pool_on_disconnect = True, False

    return engine


def _connection_lost(error: BaseException) -> bool:
    return isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated


class Database:
    """Safe to share between threads, but not across a fork."""

    def __init__(self, url: sa.URL, connect_timeout: float = 30) -> None:
        """`connect_timeout` is how many seconds a caller waits for a server that is restarting."""
        self.engine = _engine(url)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self._connect = tenacity.retry(
            retry=tenacity.retry_if_exception_type(sa.exc.OperationalError),
            stop=tenacity.stop_after_delay(0 if self.is_sqlite else connect_timeout),
            wait=tenacity.wait_fixed(0.25),
            reraise=True,
        )(self.engine.connect)
        # SQLite waits for its one write lock by sleeping and trying again, so this process's threads queue here.
        self._write_lock = threading.Lock() if self.is_sqlite else nullcontext()

    @classmethod
    def open(cls, settings: Settings, connect_timeout: float = 30) -> "Database":
        """Opens the database, and creates or upgrades its tables."""
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = cls(database_url(settings), connect_timeout)
        with database.changing_schema() as connection:
            migrate(connection)
        return database

    def read(self) -> sa.Connection:
        """A connection, to use in a `with` block."""
        return self._connect()

    @tenacity.retry(
        retry=tenacity.retry_if_exception(_connection_lost), stop=tenacity.stop_after_attempt(2), reraise=True
    )
    def rows(self, query: sa.Executable) -> Sequence[sa.Row[Any]]:
        """Runs a query, and runs it once more if the connection is lost, as when the server restarts."""
        with self.read() as connection:
            return connection.execute(query).all()

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. Keep it short and never nest it: SQLite has one writer at a time."""
        with self._write_lock, self.read() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def execute(self, statement: sa.Executable) -> int:
        """Runs and commits one statement, and returns the number of rows that it changed.

        SQLite takes and frees its write lock within the one call, so it never holds the lock while waiting for the GIL.
        """
        with self._write_lock, self.read() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT", preserve_rowcount=True)
            return connection.execute(statement).rowcount

    @contextmanager
    def changing_schema(self) -> Iterator[sa.Connection]:
        """A transaction for schema changes, under a lock that makes processes that start together take turns."""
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
        """Empties SQLite's write-ahead log, which would otherwise keep copies of deleted rows."""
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
    return _insert(connection.dialect.name, table)


def _insert(dialect: str, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, *rows: Mapping[str, Any]) -> None:
    """Inserts each row, or sets its columns on the row with that primary key. All rows have the same columns."""
    if rows:
        connection.execute(_upsert_statement(connection.dialect.name, table, tuple(rows[0])), rows)


@cache  # building the statement takes longer than running it
def _upsert_statement(dialect: str, table: sa.Table, columns: tuple[str, ...]) -> sa.Insert:
    statement, key = _insert(dialect, table), [column.name for column in table.primary_key]
    if changes := {name: statement.excluded[name] for name in columns if name not in key}:
        return statement.on_conflict_do_update(index_elements=key, set_=changes)
    return statement.on_conflict_do_nothing(index_elements=key)


def inbox_url(url: sa.URL) -> sa.URL:
    """The inbox's SQLite file, beside the main one."""
    return url.set(database=f"{str(url.database).removesuffix('.db')}-inbox.db")
