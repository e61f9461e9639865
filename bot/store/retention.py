"""Deletes expired rows, and the rows of a removed installation, from diffjury's own tables."""

from bot.store.database import Database
from bot.store.tables import metadata

BY_INSTALLATION = [table for table in metadata.sorted_tables if "installation" in table.c]
BY_EXPIRY = [table for table in metadata.sorted_tables if "expires" in table.c]


def forget_installation(database: Database, installation: int) -> None:
    for table in BY_INSTALLATION:
        database.execute(table.delete().where(table.c.installation == installation))


def forget_expired(database: Database, now: float) -> None:
    for table in BY_EXPIRY:
        database.execute(table.delete().where(table.c.expires < now))
