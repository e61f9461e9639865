"""A pull request's history, apart from its runs: people's decisions, and commits that were not reviewed.

Events are read off its state whenever that is saved, and each is stored the first time it is seen.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from agents.types.change import digest
from agents.types.replace import replace
from bot.store.database import Database, insert
from bot.store.pull_state import PullState
from bot.store.runs import storable
from bot.store.tables import events


class Event(BaseModel, frozen=True):
    kind: Literal["dismissed", "withdrawn", "overridden", "approved", "paused", "resumed", "skipped", "crashed"]
    by: str = ""
    commit: str | None = None
    finding: str = ""
    """The title of the finding that it is about."""
    reason: str = ""
    at: float = 0
    dated: bool = True
    """False if it comes from a release that kept no time. `at` then only places it in the history."""


def record_events(
    connection: sa.Connection, pull: Mapping[str, Any], state: PullState, at: float, *, dated: bool
) -> None:
    """Stores the state's new events. `pull` has the columns that all of a pull request's rows share."""
    same_pull = events.update().filter_by(repository=pull["repository"], number=pull["number"])
    connection.execute(same_pull.values(pull))
    rows = [
        {**pull, "key": key, "event": (event if event.at else replace(event, at=at, dated=dated)).model_dump_json()}
        for key, event in _events_in(state)
    ]
    if rows:
        connection.execute(insert(connection, events).on_conflict_do_nothing(), rows)


def events_of(database: Database, repository: int, number: int) -> list[Event]:
    query = sa.select(events.c.event).filter_by(repository=repository, number=number)
    return [Event.model_validate_json(row.event) for row in database.rows(query)]


def _events_in(state: PullState) -> Iterator[tuple[str, Event]]:
    """Yields each event that the state shows, with a key that stays the same from one save to the next."""
    for id_, dismissal in state.dismissals.items():
        if dismissal.finding.same_as not in state.dismissals:
            event = Event(
                kind="withdrawn" if dismissal.proof else "dismissed",
                by=dismissal.by,
                finding=dismissal.finding.title,
                reason=storable(dismissal.reason),
            )
            yield f"{event.kind}/{id_}/{event.by}", event

    commits = {verdict.fingerprint: verdict.commit for verdict in state.published}
    for position, override in enumerate(state.overrides.values()):
        commit = commits.get(override.fingerprint)
        event = Event(kind="overridden", by=override.by, commit=commit, reason=storable(override.reason))
        yield f"override/{override.by}/{override.at or position}", event
    for review, approval in state.human_approvals.items():
        if approval:
            yield f"approval/{review}", Event(kind="approved", by=approval.by, commit=commits.get(approval.fingerprint))

    if state.paused_at:
        event = Event(kind="paused" if state.paused else "resumed", by=state.paused_by, at=state.paused_at)
        yield f"{event.kind}/{state.paused_at}", event
    if state.skip_reason and not state.current:
        event = Event(kind="skipped", commit=state.head, reason=str(state.skip_reason))
        yield f"skip/{state.head}/{digest(event.reason)}", event
    if state.current and not state.current.key:  # only the hold after a crash has no key
        reason = " ".join(str(part.cause) for part in state.current.review.coverage.unreviewed)
        yield f"crash/{state.head}", Event(kind="crashed", commit=state.head, reason=reason)
