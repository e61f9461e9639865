"""Which budgets a run stopped at, so that it is taken up again when they change."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("runs", sa.Column("stopped_at_budgets", sa.JSON))
