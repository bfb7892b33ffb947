"""Each day's uses, and from when all uses are noted."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    daily = op.create_table(
        "daily_uses",
        sa.Column("day", sa.Text(), primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("capability", sa.Text(), primary_key=True),
        sa.Column("target", sa.Text(), primary_key=True),
        sa.Column("first", sa.DateTime(), nullable=False),
        sa.Column("last", sa.DateTime(), nullable=False),
    )
    noted = sa.text("SELECT agent, capability, target, at FROM uses").columns(at=sa.DateTime())
    op.bulk_insert(
        daily,
        [
            dict(zip(daily.c.keys(), (f"{at:%Y-%m-%d}", *power, at, at), strict=True))
            for *power, at in op.get_bind().execute(noted)
        ],
    )
    op.create_table("uses_noted", sa.Column("since", sa.DateTime(), primary_key=True))
    # A new database stays empty, so that `move-database` can fill it.
    since = sa.bindparam("since", datetime.now(UTC).replace(tzinfo=None), sa.DateTime())
    op.execute(sa.text("INSERT INTO uses_noted SELECT :since FROM anchor").bindparams(since))
