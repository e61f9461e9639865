"""Validated model answers, cached so that a job that runs again does not pay for them twice."""

import logging
import time

import sqlalchemy as sa

from bot.store.database import DAY, Database, insert
from bot.store.tables import answers
from bot.tasks import Job

log = logging.getLogger(__name__)

KEPT_DAYS = 7


class StoredAnswers:
    """An `AnswerCache` for one job. A database error is only logged: at worst, a model call is repeated."""

    def __init__(self, database: Database, job: Job, fresh: bool = False) -> None:
        """A `fresh` job sees only the answers that its own delivery paid for, before a crash or a retry."""
        self._database = database
        self._installation = job.repository.installation
        self._delivery = job.delivery
        self._fresh = fresh

    def get(self, key: str) -> str | None:
        query = sa.select(answers.c.value).filter_by(installation=self._installation, key=key)
        if self._fresh:
            query = query.filter_by(delivery=self._delivery)
        try:
            return next((row.value for row in self._database.rows(query)), None)
        except sa.exc.SQLAlchemyError:
            log.warning("Could not look for a stored answer", exc_info=True)
            return None

    def put(self, key: str, value: str) -> None:
        kept = {"value": value, "delivery": self._delivery, "expires": time.time() + KEPT_DAYS * DAY}
        row = insert(self._database.engine, answers).values(installation=self._installation, key=key, **kept)
        try:
            self._database.execute(row.on_conflict_do_update(index_elements=answers.primary_key, set_=kept))
        except sa.exc.SQLAlchemyError:
            log.warning("Could not store an answer", exc_info=True)
