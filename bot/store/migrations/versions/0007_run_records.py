"""A run's lease and its record, a runner's agents, and the token behind an event."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("stop_reason", "lease", "machine", "commit"):
        op.add_column("runs", sa.Column(name, sa.Text()))
    for name in ("last_report_at", "lease_ends_at", "limit_at"):
        op.add_column("runs", sa.Column(name, sa.DateTime()))
    for name in ("runner_token_id", "calls"):
        op.add_column("runs", sa.Column(name, sa.Integer()))
    op.add_column("runs", sa.Column("lease_seconds", sa.Double()))
    op.add_column("runs", sa.Column("terms", sa.JSON()))
    op.create_table(
        "run_texts",
        sa.Column(
            "run_id", sa.Integer(), sa.ForeignKey("runs.id"), primary_key=True, autoincrement=False
        ),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.Column("closing", sa.Text(), nullable=False),
    )
    op.create_table(
        "run_calls",
        sa.Column("run_id", sa.Integer(), sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
    )
    op.add_column("tokens", sa.Column("agents", sa.JSON()))
    op.add_column("ledger", sa.Column("token_id", sa.Integer()))
    op.create_index("ix_ledger_token_id", "ledger", ["token_id"])
