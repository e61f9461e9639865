"""What people without write access have spent, and whether the service has had a model."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "outsider_spending",
        sa.Column("installation", sa.BigInteger, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("person", sa.Text, primary_key=True),
        sa.Column("spent", sa.BigInteger, nullable=False),
        sa.Column("reserved", sa.BigInteger, nullable=False),
        sa.Column("reserved_at", sa.Double, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table("model_seen", sa.Column("id", sa.Integer, primary_key=True, autoincrement=False))
    op.execute(
        """
        INSERT INTO model_seen (id) SELECT 1
        WHERE EXISTS (SELECT 1 FROM vault WHERE name = 'model')
           OR EXISTS (SELECT 1 FROM runs WHERE model_calls > 0)
           OR EXISTS (SELECT 1 FROM answers)
           OR EXISTS (SELECT 1 FROM readings)
           OR EXISTS (SELECT 1 FROM pulls WHERE record LIKE '%"analyzers_only"_false%')
        """
    )
