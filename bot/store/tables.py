"""Every table, except DBOS's own. A change here needs a migration.

`retention.py` deletes rows by two columns: `installation` when the App is removed, and `expires` when that time has
passed. Times are seconds since the epoch. Some stored names differ from the Python names.
"""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()
inbox_metadata = sa.MetaData()
"""On SQLite the inbox has its own file. `Inbox.create` creates its tables, not the migrations."""

Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
"""The type of an auto-incrementing key."""


def _repository_table(name: str, *columns: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        sa.Column("repository", sa.BigInteger, primary_key=True),
        *columns,
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, index=True),
    )


def _spending_table(name: str, *key: sa.Column[Any]) -> sa.Table:
    return sa.Table(
        name,
        metadata,
        sa.Column("installation", sa.BigInteger, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        *key,
        sa.Column("spent", sa.BigInteger, nullable=False),
        sa.Column("reserved", sa.BigInteger, nullable=False),
        sa.Column("reserved_at", sa.Double, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )


pulls = _repository_table(
    "pulls",
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("head", sa.String, index=True),  # null unless it is open and has a check
    sa.Column("conclusion", sa.String),
    sa.Column("record", sa.Text, nullable=False),
)
"""Each pull request's `PullState`, as JSON."""

findings = _repository_table(
    "findings",
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("status", sa.String, nullable=False),  # open, fixed or dismissed
    sa.Column("source", sa.String, nullable=False),
    sa.Column("rule", sa.String),
    sa.Column("file", sa.String, index=True),  # the fingerprint of its file's change
    sa.Column("dismissal", sa.Text),
)
"""An index of the findings in `pulls`, for queries across pull requests."""

summaries = _repository_table(
    "summaries",
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("words", sa.Text, nullable=False),  # the title and author, case-folded; SQLite folds only ASCII
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("open", sa.Boolean, nullable=False),
    sa.Column("paused", sa.Boolean, nullable=False),
    sa.Column("held", sa.Boolean, nullable=False, index=True),
    sa.Column("findings", sa.Integer, nullable=False),
    sa.Column("updated", sa.Double, nullable=False, index=True),
)
"""An index of `pulls`, for the dashboard's list and search."""

events = _repository_table(
    "events",
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("event", sa.Text, nullable=False),
)
"""Each pull request's history, apart from its runs."""

repositories = sa.Table(
    "repositories",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("installation", sa.BigInteger, nullable=False),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
)
"""The latest name of each repository."""

readings = _repository_table(
    "readings", sa.Column("key", sa.String, primary_key=True), sa.Column("reading", sa.Text, nullable=False)
)
"""Cached results of reviewing a file or verifying a finding."""

allowances = _repository_table(
    "allowances", sa.Column("name", sa.String, primary_key=True), sa.Column("use", sa.String, primary_key=True)
)
"""Recent uses of rate-limited actions."""

conventions = sa.Table(
    "learnings",
    metadata,
    sa.Column("repository", sa.BigInteger, primary_key=True),
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("installation", sa.BigInteger, nullable=False),
    sa.Column("repository_name", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("learning", sa.Text, nullable=False),
)
"""What people have told the bot to remember about a repository."""

memories = sa.Table(
    "memories",
    metadata,
    sa.Column("repository", sa.BigInteger, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("thread", sa.BigInteger, primary_key=True),  # its first comment's id, or 0 for the main conversation
    sa.Column("installation", sa.BigInteger, nullable=False),
    sa.Column("expires", sa.Double, nullable=False, index=True),
    sa.Column("memory", sa.Text, nullable=False),
)
"""The summary of each conversation."""

answers = sa.Table(
    "answers",
    metadata,
    sa.Column("installation", sa.BigInteger, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("delivery", sa.Text, nullable=False),
    sa.Column("expires", sa.Double, nullable=False, index=True),
    sa.Column("value", sa.Text, nullable=False),
)
"""Model answers, so that a job that runs again does not pay for them twice."""

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("installation", sa.BigInteger, nullable=False),
    sa.Column("repository", sa.BigInteger, nullable=False),
    sa.Column("number", sa.Integer),
    sa.Column("verdict", sa.Text),
    sa.Column("complete", sa.Boolean, nullable=False),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("model_calls", sa.Integer, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("cost", sa.Double),
    sa.Column("expires", sa.Double, nullable=False, index=True),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("job", sa.JSON, nullable=False),
    sa.Column("stopped_at_budgets", sa.JSON),
    sa.Column("head", sa.Text),
    sa.Column("published", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("ix_runs_pull", "repository", "number"),
    sa.Index("ix_runs_verdicts", "published", "started", "verdict", "seconds"),
    sqlite_autoincrement=True,
)
"""One row for each job that used the model: its result and its cost."""

costs = sa.Table(
    "costs",
    metadata,
    sa.Column("run", Serial, primary_key=True, autoincrement=False),
    sa.Column("installation", sa.BigInteger, nullable=False),
    sa.Column("repository", sa.BigInteger, nullable=False),
    sa.Column("number", sa.Integer),
    sa.Column("title", sa.Text, nullable=False),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("model_calls", sa.Integer, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("cost", sa.Double),
    sa.Column("expires", sa.Double, nullable=False, index=True),
    sa.Index("ix_costs_pull", "repository", "number"),
    sa.Index("ix_costs_days", "started", "input_tokens", "output_tokens", "model_calls", "cost", "repository"),
)
"""What each run paid for. It outlives the run, so that a year's months can be compared."""

traces = sa.Table(
    "traces",
    metadata,
    sa.Column("run", Serial, primary_key=True, autoincrement=False),
    sa.Column("installation", sa.BigInteger, nullable=False),
    sa.Column("expires", sa.Double, nullable=False, index=True),
    sa.Column("spans", sa.LargeBinary, nullable=False),
)
"""The steps of a run, as compressed JSON."""

spending = _spending_table("spending")
"""Tokens spent and reserved, by installation and UTC day."""

outsider_spending = _spending_table("outsider_spending", sa.Column("person", sa.Text, primary_key=True))
"""The same, for each person without write access. An empty `person` stands for all of them together."""

vault = sa.Table(
    "vault", metadata, sa.Column("name", sa.Text, primary_key=True), sa.Column("sealed", sa.Text, nullable=False)
)
"""The encrypted settings that the set-up page stores."""

access_tokens = sa.Table(
    "passes",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("note", sa.JSON, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)
"""Digests of sign-in links, sessions and set-up states."""

cookie_key = sa.Table(
    "cookie_key",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("key", sa.Text, nullable=False),
)
"""One row: the random key that signs the dashboard's cookie."""

model_seen = sa.Table("model_seen", metadata, sa.Column("id", sa.Integer, primary_key=True, autoincrement=False))
"""Has one row if this service has ever had a model."""

counters = sa.Table(
    "counters",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("labels", sa.Text, primary_key=True),
    sa.Column("value", sa.Double, nullable=False),
)
"""Metric totals of all processes."""

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("seen", sa.Double, nullable=False),
)
"""Each worker's last heartbeat."""

maintenance = sa.Table(
    "chores",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("covered", sa.Double, nullable=False),
)
"""When each periodic task last started, and the time up to which it has done its work."""

missed_deliveries = sa.Table(
    "missed_deliveries",
    metadata,
    sa.Column("guid", sa.Text, primary_key=True),
    sa.Column("delivery", sa.BigInteger, nullable=False),
    sa.Column("asked", sa.Integer, nullable=False),
    sa.Column("due", sa.Double, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)
"""Webhooks that failed, and when to ask GitHub for each again."""

uninstalled = sa.Table(
    "uninstalled",
    metadata,
    sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("expires", sa.Double, nullable=False),
)
"""Removed installations, so that every machine clears its own git cache."""

inbox = sa.Table(
    "inbox",
    inbox_metadata,
    sa.Column("position", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("repository", sa.BigInteger, nullable=False),
    sa.Column("lane", sa.Text, nullable=False),
    sa.Column("due", sa.Double, nullable=False),
    sa.Column("ticket", sa.Text, nullable=False),
    sqlite_autoincrement=True,
)
"""Jobs that are not in DBOS's queue yet."""

inbox_probe = sa.Table(
    "inbox_probe", inbox_metadata, sa.Column("id", sa.Integer, primary_key=True), sa.Column("at", sa.Double)
)
"""Written by the health check, to see that a delivery could be stored."""
