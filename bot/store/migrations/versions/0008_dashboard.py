"""The dashboard's index of pull requests, their histories, repositories' names, and costs that outlive their runs.

`bot.store.summaries.summarise_missing` fills the first two when the service starts.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

DAY = 86_400


def upgrade() -> None:
    _create_for_pulls(
        "summaries",
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("words", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("open", sa.Boolean, nullable=False),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("held", sa.Boolean, nullable=False, index=True),
        sa.Column("findings", sa.Integer, nullable=False),
        sa.Column("updated", sa.Double, nullable=False, index=True),
    )
    _create_for_pulls(
        "events", sa.Column("key", sa.Text, primary_key=True), sa.Column("event", sa.Text, nullable=False)
    )
    _add_repositories()
    _add_costs()
    op.add_column("runs", sa.Column("head", sa.Text))
    op.add_column("runs", sa.Column("published", sa.Boolean, nullable=False, server_default=sa.false()))
    _mark_published_runs()
    op.create_index("ix_runs_verdicts", "runs", ["published", "started", "verdict", "seconds"])


def _create_for_pulls(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("repository", sa.BigInteger, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        *columns,
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, index=True),
    )


def _add_repositories() -> None:
    table = op.create_table(
        "repositories",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
    )
    newest = sa.text("SELECT job FROM runs WHERE id IN (SELECT max(id) FROM runs GROUP BY repository)")
    op.bulk_insert(table, [job["repository"] for job in op.get_bind().scalars(newest.columns(job=sa.JSON))])


def _add_costs() -> None:
    op.create_table(
        "costs",
        sa.Column("run", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False),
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
    same = "installation, repository, number, title, started, model_calls, input_tokens, output_tokens, cost"
    op.execute(
        f"INSERT INTO costs (run, {same}, expires) "
        f"SELECT id, {same}, started + {400 * DAY} FROM runs WHERE model_calls > 0"
    )


def _mark_published_runs() -> None:
    """Works out each review's commit, and whether GitHub showed its verdict, from the pull request's list of those."""
    connection = op.get_bind()
    shown = {
        (repository, number): json.loads(record).get("shown", [])
        for repository, number, record in connection.execute(sa.text("SELECT repository, number, record FROM pulls"))
    }
    reviews = sa.text("SELECT id, repository, number, started, seconds, job FROM runs WHERE verdict IS NOT NULL")
    changes = []
    for run in connection.execute(reviews.columns(job=sa.JSON)):
        verdicts, head = shown.get((run.repository, run.number), []), run.job["details"].get("head")
        before_end = [each for each in verdicts if each["at"] <= run.started + run.seconds]
        if before_end and (head is None or before_end[-1]["at"] >= run.started):
            head = before_end[-1]["commit"]
        changes.append({"id": run.id, "head": head, "published": any(each["commit"] == head for each in verdicts)})
    if changes:
        connection.execute(sa.text("UPDATE runs SET head = :head, published = :published WHERE id = :id"), changes)
