"""What each run cost. That of earlier runs is unknown, unless they called no model."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("runs", sa.Column("cost", sa.Double))
    op.execute("UPDATE runs SET cost = 0 WHERE model_calls = 0")
