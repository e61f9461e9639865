"""Deleting by column name, so that a new table is covered by having that column."""

from collections.abc import Callable

import sqlalchemy as sa

from bot.store.database import Database


def forget_installation(database: Database, installation: int) -> None:
    _delete(database, "installation", lambda column: column == sa.literal(installation, sa.BigInteger))


def forget_expired(database: Database, now: float) -> None:
    _delete(database, "expires", lambda column: column < now)


def _delete(database: Database, name: str, condition: Callable[[sa.ColumnClause[int]], sa.ColumnElement[bool]]) -> None:
    """The database is asked for its tables, so none is missed for not having been imported."""
    with database.read() as connection:
        tables = sa.inspect(connection).get_multi_columns()
    for (_, table), columns in tables.items():
        if any(column["name"] == name for column in columns):
            database.execute(sa.delete(sa.table(table)).where(condition(sa.column(name))))
