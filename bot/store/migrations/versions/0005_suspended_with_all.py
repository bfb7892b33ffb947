"""Which suspensions were made by `suspend --all`."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column(
        "suspensions",
        sa.Column("with_all", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
