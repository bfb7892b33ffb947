"""What each notification address has yet to be sent, and the revocations that are failing."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "notify_positions",
        sa.Column("address", sa.Text(), primary_key=True),
        sa.Column("event_id", sa.Integer(), nullable=False),
        sa.Column("pulls", sa.JSON(), nullable=False),
    )
    op.create_table(
        "notify_outbox",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False, index=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("passed_over", sa.Integer(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "failed_stops",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("part", sa.Text(), primary_key=True),
    )
