"""One short row for each pull request, written with its state, from which the dashboard lists and searches them."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from agents.types.replace import replace
from bot.store.costs import retitle_costs
from bot.store.database import Database, upsert
from bot.store.events import record_events
from bot.store.pull_state import PullState, PullStatus
from bot.store.repositories import FULL_NAME, with_names
from bot.store.runs import storable
from bot.store.tables import pulls, repositories, runs, summaries
from bot.types import Repository

BATCH = 500


@dataclass(frozen=True)
class PullSummary:
    repository: Repository
    """Its owner and name are empty if no job has given them."""
    number: int
    title: str
    author: str
    status: PullStatus
    open: bool
    paused: bool
    held: bool
    """See `PullState.is_held`."""
    findings: int
    """How many are open."""
    updated: float


@dataclass(frozen=True)
class Search:
    """What a pull request must match. Case never matters."""

    words: tuple[str, ...] = ()
    """Each is part of the title, the author or the repository's name, or is the number."""
    repository: str = ""
    """`owner/name`, or either half."""
    number: int | None = None
    author: str = ""
    status: str = ""
    open: bool | None = None
    since: float | None = None
    before: float | None = None


def summarise(
    connection: sa.Connection, pull: Mapping[str, Any], state: PullState, at: float, *, dated: bool = True
) -> None:
    """Stores a state's summary and events. `pull` has the columns that all of a pull request's rows share."""
    title = storable(state.title)
    summary = {
        "title": title,
        "author": state.author,
        "words": f"{title}\n{state.author}".casefold(),
        "status": state.status,
        "open": state.open,
        "paused": state.paused,
        "held": state.is_held,
        "findings": sum(status == "open" for _, status in state.findings.values()),
        "updated": at,
    }
    upsert(connection, summaries, {**pull, **summary})
    if title:
        retitle_costs(connection, pull["repository"], pull["number"], title)
    record_events(connection, pull, state, at, dated=dated)


def summarise_missing(database: Database) -> None:
    """Summarises the pull requests that an earlier release stored. Their titles and times come from their runs."""
    summarised = sa.exists().where(summaries.c.repository == pulls.c.repository, summaries.c.number == pulls.c.number)
    missing = database.rows(sa.select(pulls.c.repository, pulls.c.number).where(~summarised))
    for start in range(0, len(missing), BATCH):
        with database.write() as connection:
            for pull in missing[start : start + BATCH]:
                _summarise_stored(connection, pull._asdict())


def _summarise_stored(connection: sa.Connection, key: Mapping[str, int]) -> None:
    if (row := connection.execute(pulls.select().filter_by(**key).with_for_update()).first()) is None:
        return
    state = PullState.model_validate_json(row.record)
    run = connection.execute(runs.select().filter_by(**key).order_by(runs.c.id.desc()).limit(1)).first()
    title, author = run.title if run else "", state.last.author if state.last else ""
    state = replace(state, title=state.title or title, author=state.author or author)
    connection.execute(pulls.update().filter_by(**key).values(record=state.model_dump_json()))
    times = [each.at for each in state.published] + ([run.started + run.seconds] if run else [])
    pull = {**key, "installation": row.installation, "expires": row.expires}
    summarise(connection, pull, state, max(times, default=time.time()), dated=False)


def find_pulls(database: Database, search: Search, limit: int, offset: int = 0) -> list[PullSummary]:
    """The pull requests that match, most recently changed first."""
    return _select(database, *_conditions(search), limit=limit, offset=offset)


def summary_of(database: Database, repository: int, number: int) -> PullSummary | None:
    return next(iter(_select(database, summaries.c.repository == repository, summaries.c.number == number)), None)


def held_pulls(database: Database) -> list[PullSummary]:
    return _select(database, summaries.c.held)


def undecided_pulls(database: Database) -> list[PullSummary]:
    """The open pull requests whose verdict is not published yet."""
    return _select(database, summaries.c.open, summaries.c.status.in_(("pending", "reviewing")))


def _conditions(search: Search) -> Iterator[sa.ColumnElement[bool]]:
    pull, name = summaries.c, sa.func.lower(FULL_NAME)
    for word in map(str.casefold, search.words):
        is_number = pull.number == int(word) if word.isdecimal() and len(word) < 10 else sa.false()
        yield pull.words.contains(word, autoescape=True) | _in(name.contains(word, autoescape=True)) | is_number
    if wanted := search.repository.lower():
        halves = (sa.func.lower(half) == wanted for half in (repositories.c.owner, repositories.c.name))
        yield _in(sa.or_(name == wanted, *halves))
    if author := search.author.lower():
        yield sa.func.lower(pull.author).in_([author, f"{author}[bot]"])
    if search.status:
        yield pull.status == search.status
    if search.number is not None:
        yield pull.number == search.number
    if search.open is not None:
        yield pull.open == search.open
    if search.since is not None:
        yield pull.updated >= search.since
    if search.before is not None:
        yield pull.updated < search.before


def _in(repository_matches: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Selects the pull requests of the matching repositories.

    Adding 0 keeps SQLite from using the primary key, through which it would read and sort all of an owner's rows.
    """
    return (summaries.c.repository + 0).in_(sa.select(repositories.c.id).where(repository_matches).correlate(None))


def _select(
    database: Database, *conditions: sa.ColumnElement[bool], limit: int | None = None, offset: int = 0
) -> list[PullSummary]:
    page = summaries.select().where(*conditions).order_by(summaries.c.updated.desc()).limit(limit).offset(offset)
    found = page.subquery()
    query = sa.select(repositories.c.owner, repositories.c.name, found).select_from(with_names(found))
    return [_summary(row._mapping) for row in database.rows(query.order_by(found.c.updated.desc()))]


def _summary(row: sa.RowMapping) -> PullSummary:
    names = {"owner": row["owner"] or "", "name": row["name"] or ""}
    repository = Repository(installation=row["installation"], id=row["repository"], **names)
    return PullSummary(
        repository, **{each.name: row[each.name] for each in fields(PullSummary) if each.name != "repository"}
    )
