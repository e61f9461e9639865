"""The running summary of each conversation. Its messages are not stored: GitHub has them."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from agents.conversation.memory import Memory
from bot.store.database import DAY, Database, upsert
from bot.store.tables import memories
from bot.types import Repository

KEPT_DAYS = 90


@dataclass(frozen=True)
class StoredMemory:
    database: Database
    repository: Repository
    number: int
    thread: int | None

    def load(self) -> Memory:
        with self.database.read() as connection:
            stored = connection.scalar(sa.select(memories.c.memory).filter_by(**self._key))
        return Memory.model_validate_json(stored) if stored else Memory()

    def save(self, memory: Memory) -> None:
        kept = {"installation": self.repository.installation, "expires": time.time() + KEPT_DAYS * DAY}
        with self.database.write() as connection:
            upsert(connection, memories, {**self._key, **kept, "memory": memory.model_dump_json()})

    @property
    def _key(self) -> dict[str, int]:
        return {"repository": self.repository.id, "number": self.number, "thread": self.thread or 0}
