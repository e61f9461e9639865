"""The present name of each repository. Other tables go by its id, which a rename or a transfer does not change."""

import sqlalchemy as sa

from bot.store.database import Database, upsert
from bot.store.tables import repositories
from bot.types import Repository

FULL_NAME = repositories.c.owner + "/" + repositories.c.name
"""For a query on `with_names`. It is null if no job has named the repository."""


def with_names(table: sa.FromClause) -> sa.Join:
    return table.outerjoin(repositories, repositories.c.id == table.c.repository)


def note_repository(database: Database, repository: Repository) -> None:
    if find_repository(database, repository.id) != repository:
        with database.write() as connection:
            upsert(connection, repositories, repository.model_dump())


def find_repository(database: Database, id_: int) -> Repository | None:
    rows = database.rows(repositories.select().filter_by(id=id_))
    return Repository(**rows[0]._mapping) if rows else None
