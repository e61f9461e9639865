"""Cached answers, runs and their traces, token spending, and what keeps the service itself going."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    _reviews()
    _service()


def _reviews() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "answers",
        sa.Column("installation", sa.BigInteger, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("delivery", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False, index=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_table(
        "runs",
        sa.Column("id", serial, primary_key=True),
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
        sa.Column("expires", sa.Double, nullable=False, index=True),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("job", sa.JSON, nullable=False),
        sa.Index("ix_runs_pull", "repository", "number"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "traces",
        sa.Column("run", serial, primary_key=True, autoincrement=False),
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, nullable=False, index=True),
        sa.Column("spans", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "spending",
        sa.Column("installation", sa.BigInteger, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("spent", sa.BigInteger, nullable=False),
        sa.Column("reserved", sa.BigInteger, nullable=False),
        sa.Column("reserved_at", sa.Double, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )


def _service() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("seen", sa.Double, nullable=False),
    )
    op.create_table(
        "chores",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("covered", sa.Double, nullable=False),
    )
    op.create_table(
        "missed_deliveries",
        sa.Column("guid", sa.Text, primary_key=True),
        sa.Column("delivery", sa.BigInteger, nullable=False),
        sa.Column("asked", sa.Integer, nullable=False),
        sa.Column("due", sa.Double, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "uninstalled",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "counters",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("labels", sa.Text, primary_key=True),
        sa.Column("value", sa.Double, nullable=False),
    )
