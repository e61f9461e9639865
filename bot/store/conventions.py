"""The conventions that writers have had the bot remember. They last until forgotten, or until the App is removed."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from agents.types.history import Learning
from bot.store.database import Database, insert, metadata
from bot.types import Repository

learnings = sa.Table(
    "learnings",
    metadata,
    sa.Column("repository", sa.BigInteger, primary_key=True),
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("installation", sa.BigInteger, nullable=False),
    sa.Column("repository_name", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("learning", sa.Text, nullable=False),
)


@dataclass(frozen=True)
class Learnings:
    """One repository's. No query here reaches another's."""

    database: Database
    repository: Repository

    def all(self) -> tuple[Learning, ...]:
        """Oldest first."""
        query = sa.select(learnings.c.learning).filter_by(repository=self.repository.id)
        with self.database.read() as connection:
            return tuple(map(Learning.model_validate_json, connection.scalars(query.order_by(learnings.c.at))))

    def add(self, learning: Learning) -> None:
        """Whoever said it first keeps the credit."""
        row = insert(self.database.engine, learnings).values(
            repository=self.repository.id,
            id=learning.id,
            installation=self.repository.installation,
            repository_name=self.repository.full_name,
            at=time.time(),
            learning=learning.model_dump_json(),
        )
        self.database.execute(row.on_conflict_do_nothing())

    def remove(self, id_: str) -> None:
        self.database.execute(learnings.delete().filter_by(repository=self.repository.id, id=id_))


def learnings_by_repository(database: Database) -> dict[str, list[Learning]]:
    """For the operator, who sees them all. By `owner/name`."""
    found: dict[str, list[Learning]] = {}
    with database.read() as connection:
        for row in connection.execute(learnings.select().order_by(learnings.c.repository_name, learnings.c.at)):
            found.setdefault(row.repository_name, []).append(Learning.model_validate_json(row.learning))
    return found
