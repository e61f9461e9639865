"""What conversations leave behind: a summary for each, and the conventions that writers taught."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "memories",
        sa.Column("repository", sa.BigInteger, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("thread", sa.BigInteger, primary_key=True),
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, nullable=False, index=True),
        sa.Column("memory", sa.Text, nullable=False),
    )
    op.create_table(
        "learnings",
        sa.Column("repository", sa.BigInteger, primary_key=True),
        sa.Column("id", sa.String, primary_key=True),
        sa.Column("installation", sa.BigInteger, nullable=False),
        sa.Column("repository_name", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("learning", sa.Text, nullable=False),
    )
