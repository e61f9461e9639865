"""Deletes an installation's rows, and rows that have expired, from diffjury's own tables and no others."""

import sqlalchemy as sa

from bot.store.database import Database

# Named here, because `metadata` knows only the tables whose modules have been imported. A test compares the two.
_BOTH = (
    "allowances",
    "answers",
    "findings",
    "memories",
    "outsider_spending",
    "pulls",
    "readings",
    "runs",
    "spending",
    "traces",
)
BY_INSTALLATION = (*_BOTH, "learnings")
BY_EXPIRY = (*_BOTH, "missed_deliveries", "passes", "uninstalled")


def forget_installation(database: Database, installation: int) -> None:
    _delete(database, BY_INSTALLATION, sa.column("installation") == sa.literal(installation, sa.BigInteger))


def forget_expired(database: Database, now: float) -> None:
    _delete(database, BY_EXPIRY, sa.column("expires") < now)


def _delete(database: Database, tables: tuple[str, ...], condition: sa.ColumnElement[bool]) -> None:
    for table in tables:
        database.execute(sa.delete(sa.table(table)).where(condition))
