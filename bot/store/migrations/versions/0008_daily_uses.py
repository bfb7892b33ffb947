"""Each day's uses, and from when all uses are noted."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "daily_uses",
        sa.Column("day", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("capability", sa.Text(), primary_key=True),
        sa.Column("target", sa.Text(), primary_key=True),
        sa.Column("first", sa.DateTime(), nullable=False),
        sa.Column("last", sa.DateTime(), nullable=False),
    )
    op.execute(
        "INSERT INTO daily_uses "
        "SELECT substr(CAST(at AS TEXT), 1, 10), agent, capability, target, at, at FROM uses"
    )
    op.create_table("uses_noted", sa.Column("since", sa.DateTime(), primary_key=True))
    # A new database stays empty, so that `move-database` can fill it.
    since = sa.bindparam("since", datetime.now(UTC).replace(tzinfo=None), sa.DateTime())
    op.execute(sa.text("INSERT INTO uses_noted SELECT :since FROM anchor").bindparams(since))
