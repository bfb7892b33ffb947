"""The branches that agents made through the gateway, last uses, and a run's token for git."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "agent_branches",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("repo_created", sa.BigInteger()),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("commits", sa.JSON(), nullable=False),
    )
    op.create_table(
        "uses",
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("capability", sa.Text(), primary_key=True),
        sa.Column("target", sa.Text(), primary_key=True),
        sa.Column("at", sa.DateTime(), nullable=False),
    )
    op.add_column("runs", sa.Column("git_token_id", sa.Integer()))
