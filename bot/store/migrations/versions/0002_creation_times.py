"""Creation times beside the forge's ids, and the step since which a power waited."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("accounts", "bindings", "sign_ins"):
        op.add_column(table, sa.Column("created", sa.BigInteger()))
    op.add_column("sign_ins", sa.Column("login", sa.Text()))
    op.add_column("origins", sa.Column("waited_since", sa.Integer()))
