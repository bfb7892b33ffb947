"""Whether a reviewed pull request is a draft, and who proposed it. Its next review fills them."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "reviewed", sa.Column("draft", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("reviewed", sa.Column("proposer", sa.Text(), nullable=False, server_default=""))
