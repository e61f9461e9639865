"""Conventions that people asked the bot to remember. They are kept until someone removes them, or the App."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from agents.types.history import Convention
from bot.store.database import Database, insert
from bot.store.repositories import FULL_NAME, with_names
from bot.store.tables import conventions
from bot.types import Repository


@dataclass(frozen=True)
class ConventionStore:
    """The conventions of one repository."""

    database: Database
    repository: Repository

    def all(self) -> tuple[Convention, ...]:
        """Oldest first."""
        query = sa.select(conventions.c.learning).filter_by(repository=self.repository.id)
        with self.database.read() as connection:
            return tuple(map(Convention.model_validate_json, connection.scalars(query.order_by(conventions.c.at))))

    def add(self, convention: Convention) -> None:
        """Does nothing if the convention exists, so its first author stays."""
        row = insert(self.database.engine, conventions).values(
            repository=self.repository.id,
            id=convention.id,
            installation=self.repository.installation,
            repository_name=self.repository.full_name,
            at=time.time(),
            learning=convention.model_dump_json(),
        )
        self.database.execute(row.on_conflict_do_nothing())

    def remove(self, id_: str) -> None:
        self.database.execute(conventions.delete().filter_by(repository=self.repository.id, id=id_))


def conventions_by_repository(database: Database) -> dict[str, list[Convention]]:
    """Every repository's conventions, by its present `owner/name`, for the dashboard."""
    name = sa.func.coalesce(FULL_NAME, conventions.c.repository_name).label("full_name")
    query = sa.select(name, conventions.c.learning).select_from(with_names(conventions))
    found: dict[str, list[Convention]] = {}
    for row in database.rows(query.order_by(name, conventions.c.at)):
        found.setdefault(row.full_name, []).append(Convention.model_validate_json(row.learning))
    return found
