"""Hard limits on tokens. Each call reserves the most it can cost before it is made, and settles afterwards."""

import logging
import threading
import time
from collections.abc import Callable

import sqlalchemy as sa

from agents.llm.model import Budget, ModelError
from agents.wording import text
from bot.store.database import DAY, Database, insert, metadata

log = logging.getLogger(__name__)

SETTLING_SECONDS = 900
"""A reservation this old belongs to a process that died. Its call may have been billed, so it stays counted."""
SHORT_PAUSE = 30

spending = sa.Table(
    "spending",
    metadata,
    sa.Column("installation", sa.BigInteger, primary_key=True),
    sa.Column("day", sa.Integer, primary_key=True),
    sa.Column("spent", sa.BigInteger, nullable=False),
    sa.Column("reserved", sa.BigInteger, nullable=False),
    sa.Column("reserved_at", sa.Double, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)


class ReviewBudget:
    """What one review may spend, out of a wider budget if there is one."""

    def __init__(self, limit: int, wider: Budget | None = None) -> None:
        self._limit = limit
        self._wider = wider
        self._spent = self._reserved = 0
        self._settled = threading.Condition()
        self.refused = False
        """Whether it, or the wider one, has turned a call away."""

    def reserve(self, tokens: int) -> None:
        try:
            self._reserve(tokens)
        except ModelError:
            self.refused = True
            raise

    def _reserve(self, tokens: int) -> None:
        with self._settled:
            # Calls cost less than they reserve, so those in flight are waited for rather than held against this one.
            self._settled.wait_for(lambda: self._fits(self._reserved + tokens) or not self._fits(tokens))
            if not self._fits(tokens):
                raise ModelError(
                    text(
                        "This review reached its budget of {limit} tokens. "
                        "Split the pull request, or ask the operator to raise the budget.",
                        limit=f"{self._limit:,}",
                    )
                )
            self._reserved += tokens
        try:
            if self._wider:
                self._wider.reserve(tokens)
        except BaseException:
            self._release(tokens, 0)
            raise

    def settle(self, reserved: int, spent: int) -> None:
        if self._wider:
            self._wider.settle(reserved, spent)
        self._release(reserved, spent)

    def _fits(self, tokens: int) -> bool:
        return self._spent + tokens <= self._limit

    def _release(self, reserved: int, spent: int) -> None:
        with self._settled:
            self._reserved -= reserved
            self._spent += spent
            self._settled.notify_all()


class DailyBudget:
    """What an installation may spend in a UTC day, across all processes. A review counts toward the day it began."""

    def __init__(self, database: Database, installation: int, limit: int, clock: Callable[[], float] = time.time):
        self._database = database
        self._limit = limit
        self._clock = clock
        day = int(clock() // DAY)
        self._key = {"installation": installation, "day": day}
        self._midnight = (day + 1) * DAY

    def reserve(self, tokens: int) -> None:
        if tokens > self._limit:
            raise ModelError(
                text(
                    "One model call can take more than this account's daily budget of {limit} tokens. "
                    "Ask the operator to raise the budget.",
                    limit=f"{self._limit:,}",
                )
            )
        try:
            if not self._take(tokens):
                raise self._refusal(tokens)
        except sa.exc.SQLAlchemyError as error:
            raise ModelError(text("The token budget could not be checked."), SHORT_PAUSE) from error

    def settle(self, reserved: int, spent: int) -> None:
        change = {"reserved": spending.c.reserved - reserved, "spent": spending.c.spent + spent}
        try:
            self._database.execute(spending.update().filter_by(**self._key).values(change))
        except sa.exc.SQLAlchemyError:
            log.warning("Could not settle a call, so it counts at its most", exc_info=True)

    def _take(self, tokens: int) -> bool:
        """One statement both checks and takes, so no two processes get the same tokens."""
        now = self._clock()
        first = insert(self._database.engine, spending).values(
            **self._key, spent=0, reserved=tokens, reserved_at=now, expires=self._midnight + DAY
        )
        statement = first.on_conflict_do_update(
            index_elements=spending.primary_key,
            set_={"reserved": spending.c.reserved + tokens, "reserved_at": now},
            where=spending.c.spent + spending.c.reserved + tokens <= self._limit,
        )
        return self._database.execute(statement) > 0

    def _refusal(self, tokens: int) -> ModelError:
        with self._database.read() as connection:
            today = connection.execute(spending.select().filter_by(**self._key)).one()
        now, limit = self._clock(), f"{self._limit:,}"
        if today.spent + tokens <= self._limit and now < today.reserved_at + SETTLING_SECONDS:
            cause = text("Calls under way hold what is left of today's budget of {limit} tokens.", limit=limit)
            return ModelError(cause, SHORT_PAUSE)
        cause = text("This account's daily budget of {limit} tokens is spent. It returns at midnight UTC.", limit=limit)
        return ModelError(cause, max(self._midnight - now, 0) + 1)
