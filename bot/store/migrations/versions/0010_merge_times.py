"""When each step's pull request was merged."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("steps", sa.Column("merged_at", sa.DateTime()))
