"""Finds webhooks that failed and asks GitHub to send them again, which it never does by itself."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from bot.github import App
from bot.github.app import Delivery
from bot.monitoring import logs
from bot.monitoring.metrics import Metrics
from bot.queue.retries import backoff
from bot.store.database import DAY, Database, insert
from bot.store.tables import missed_deliveries
from bot.types import NotFound, Refused, Unavailable

log = logging.getLogger(__name__)

HISTORY_SECONDS = 3 * DAY
LATE_SECONDS = 600
"""A delivery can appear in GitHub's log minutes after its timestamp."""
FIRST_PAUSE = 240
PERMANENT_STATUSES = (400, 413)
"""Our answers to a body that we would refuse again."""


def record_missed(github: App, database: Database, since: float, now: float) -> None:
    """Stores the deliveries that failed. Reads GitHub's log only back to `since`, as a busy App's log is long."""
    start = max(since - LATE_SECONDS, now - HISTORY_SECONDS)
    attempts = github.deliveries(datetime.fromtimestamp(start, UTC))
    settled = {attempt.guid for attempt in attempts if attempt.accepted or attempt.status_code in PERMANENT_STATUSES}
    failed = [attempt for attempt in reversed(attempts) if attempt.guid not in settled]
    with database.write() as connection:
        if fixed := settled.intersection(connection.scalars(sa.select(missed_deliveries.c.guid))):
            connection.execute(
                missed_deliveries.delete().filter_by(guid=sa.bindparam("it")), [{"it": it} for it in fixed]
            )
        if failed:
            connection.execute(insert(connection, missed_deliveries).on_conflict_do_nothing(), _rows(failed))


def make_all_due(database: Database) -> None:
    """Ends every pause. Used after a restart, which may have fixed the cause."""
    database.execute(missed_deliveries.update().values(due=0))


def redeliver_due(github: App, database: Database, metrics: Metrics, now: float) -> bool:
    """Asks for the deliveries that are due, oldest first. Returns whether GitHub answered every request.

    The pauses double, so a wrong webhook address costs ten requests a delivery, not a thousand.
    """
    query = missed_deliveries.select().where(missed_deliveries.c.due <= now, missed_deliveries.c.expires > now)
    with database.read() as connection:
        due = connection.execute(query.order_by(missed_deliveries.c.expires, missed_deliveries.c.delivery)).all()
    answered = True
    for row in due:
        with logs.about(delivery=row.guid):
            try:
                github.redeliver(row.delivery)
                log.info("Asked for a missed delivery")
                metrics.redeliveries.inc()
            except (NotFound, Refused):
                log.warning("GitHub would not send it again", exc_info=True)
            except Unavailable:
                answered = False
                continue
        later = {"asked": row.asked + 1, "due": now + backoff(row.asked, first=FIRST_PAUSE, longest=HISTORY_SECONDS)}
        database.execute(missed_deliveries.update().filter_by(guid=row.guid).values(later))
    return answered


def _rows(failed: Sequence[Delivery]) -> list[dict[str, object]]:
    return [
        {"guid": each.guid, "delivery": each.id, "asked": 0, "due": 0, "expires": each.at.timestamp() + HISTORY_SECONDS}
        for each in failed
    ]
