"""Pull requests, their findings, remembered readings, and what commands have used up."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _create(
        "pulls",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("head", sa.String, index=True),
        sa.Column("conclusion", sa.String),
        sa.Column("record", sa.Text, nullable=False),
    )
    _create(
        "findings",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("status", sa.String, nullable=False),
        sa.Column("source", sa.String, nullable=False),
        sa.Column("rule", sa.String),
        sa.Column("file", sa.String, index=True),
        sa.Column("dismissal", sa.Text),
    )
    _create("readings", sa.Column("key", sa.String, primary_key=True), sa.Column("reading", sa.Text, nullable=False))
    _create("allowances", sa.Column("name", sa.String, primary_key=True), sa.Column("use", sa.String, primary_key=True))


def _create(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("repository", sa.BigInteger, primary_key=True),
        *columns,
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, index=True),
    )
