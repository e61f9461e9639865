"""Hard limits on tokens. A model call first reserves the most that it can cost, and then records its real cost."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack

import sqlalchemy as sa

from agents.llm.model import Budget, ModelError
from agents.types.message import Message, text
from bot.store.database import DAY, Database, insert
from bot.store.tables import outsider_spending, spending

log = logging.getLogger(__name__)

STALE_RESERVATION_SECONDS = 2700
"""A reservation this old belongs to a process that died. Its call may have been billed, so it stays counted."""
SHORT_PAUSE = 30


class ReviewBudget:
    """The tokens that one review may spend. They also count against each `wider` budget."""

    def __init__(self, limit: int, *wider: Budget) -> None:
        self._limit = limit
        self._wider = wider
        self._spent = self._reserved = self._running = 0
        self._settled = threading.Condition()
        self.refused = False
        """Whether this budget or a wider one has refused a call."""
        self.on_paid: Callable[[], None] = lambda: None
        """Called after each call that cost something."""

    def reserve(self, tokens: int) -> None:
        try:
            self._reserve(tokens)
        except ModelError:
            self.refused = True
            raise

    def _reserve(self, tokens: int) -> None:
        with self._settled:
            # Calls usually cost less than they reserve, so wait for the running ones before refusing this one.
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
        with ExitStack() as undo:
            undo.callback(self._release, tokens, 0)
            self._wait_for_wider(tokens)
            undo.pop_all()

    def _wait_for_wider(self, tokens: int) -> None:
        """Reserves in the wider budgets. If they refuse for now, tries again whenever one of our own calls ends."""
        with self._settled:
            while True:
                try:
                    self._reserve_in_wider(tokens)
                except ModelError as error:
                    if error.retry_after != SHORT_PAUSE or not self._running:
                        raise
                    self._settled.wait()
                else:
                    self._running += 1
                    return

    def _reserve_in_wider(self, tokens: int) -> None:
        with ExitStack() as undo:
            for budget in self._wider:
                budget.reserve(tokens)
                undo.callback(budget.settle, tokens, 0)
            undo.pop_all()

    def settle(self, reserved: int, spent: int) -> None:
        for budget in self._wider:
            budget.settle(reserved, spent)
        with self._settled:
            self._running -= 1
            self._release(reserved, spent)
        if spent:
            self.on_paid()

    def _fits(self, tokens: int) -> bool:
        return self._spent + tokens <= self._limit

    def _release(self, reserved: int, spent: int) -> None:
        with self._settled:
            self._reserved -= reserved
            self._spent += spent
            self._settled.notify_all()


class DailyBudget:
    """What an installation may spend in a UTC day, across all processes. A review counts toward the day it began."""

    _table = spending

    def __init__(self, database: Database, installation: int, limit: int, clock: Callable[[], float] = time.time):
        self._database = database
        self._limit = limit
        self._clock = clock
        day = int(clock() // DAY)
        self._key: dict[str, int | str] = {"installation": installation, "day": day}
        self._midnight = (day + 1) * DAY

    def reserve(self, tokens: int) -> None:
        if tokens > self._limit:
            raise ModelError(self._too_small(f"{self._limit:,}"))
        try:
            if not self._take(tokens):
                raise self._refusal(tokens)
        except sa.exc.SQLAlchemyError as error:
            raise ModelError(text("The token budget could not be checked."), SHORT_PAUSE) from error

    def settle(self, reserved: int, spent: int) -> None:
        change = {"reserved": self._table.c.reserved - reserved, "spent": self._table.c.spent + spent}
        try:
            self._database.execute(self._table.update().filter_by(**self._key).values(change))
        except sa.exc.SQLAlchemyError:
            log.warning("Could not settle a call, so its whole reservation stays counted", exc_info=True)

    def _take(self, tokens: int) -> bool:
        """Reserves the tokens if they fit. It is one statement, so two processes cannot take the same tokens."""
        now = self._clock()
        first = insert(self._database.engine, self._table).values(
            **self._key, spent=0, reserved=tokens, reserved_at=now, expires=self._midnight + DAY
        )
        statement = first.on_conflict_do_update(
            index_elements=self._table.primary_key,
            set_={"reserved": self._table.c.reserved + tokens, "reserved_at": now},
            where=self._table.c.spent + self._table.c.reserved + tokens <= self._limit,
        )
        return self._database.execute(statement) > 0

    def _refusal(self, tokens: int) -> ModelError:
        with self._database.read() as connection:
            today = connection.execute(self._table.select().filter_by(**self._key)).one()
        now, limit = self._clock(), f"{self._limit:,}"
        if today.spent + tokens <= self._limit and now < today.reserved_at + STALE_RESERVATION_SECONDS:
            cause = text("Running requests have reserved the rest of today's budget of {limit} tokens.", limit=limit)
            return ModelError(cause, SHORT_PAUSE)
        return ModelError(self._used_up(limit), max(self._midnight - now, 0) + 1)

    def _too_small(self, limit: str) -> Message:
        return text(
            "One model call can take more than this account's daily budget of {limit} tokens. "
            "Ask the operator to raise the budget.",
            limit=limit,
        )

    def _used_up(self, limit: str) -> Message:
        return text("This account's daily budget of {limit} tokens is spent. It returns at midnight UTC.", limit=limit)


class OutsiderBudget(DailyBudget):
    """What one person without write access may spend in a day or, with no `person`, all such people together."""

    _table = outsider_spending

    def __init__(
        self,
        database: Database,
        installation: int,
        limit: int,
        person: str = "",
        clock: Callable[[], float] = time.time,
    ):
        super().__init__(database, installation, limit, clock)
        self._key["person"] = person.lower()

    def _too_small(self, limit: str) -> Message:
        return text(
            "One model call can take more than the daily allowance of {limit} tokens for people without write access. "
            "Anyone with write access can comment `/review`.",
            limit=limit,
        )

    def _used_up(self, limit: str) -> Message:
        if self._key["person"]:
            return text(
                "The daily allowance of {limit} tokens for one person without write access is spent. "
                "It returns at midnight UTC. Until then, anyone with write access can comment `/review`.",
                limit=limit,
            )
        return text(
            "The daily allowance of {limit} tokens that people without write access share is spent. "
            "It returns at midnight UTC. Until then, anyone with write access can comment `/review`.",
            limit=limit,
        )
