"""Creation times beside the forge's ids, repos with tag rules, and where a power waited."""

from datetime import UTC

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    at = sa.column("at", sa.DateTime())
    last = op.get_bind().scalar(sa.select(sa.func.max(sa.table("ledger", at).c.at)))
    for name in ("accounts", "anchor", "bindings"):
        op.add_column(name, sa.Column("created", sa.BigInteger()))
        op.add_column(name, sa.Column("existed_by", sa.BigInteger()))
        if last:
            rows = sa.update(sa.table(name, sa.column("existed_by")))
            op.execute(rows.values(existed_by=int(last.replace(tzinfo=UTC).timestamp())))
    op.add_column("sign_ins", sa.Column("created", sa.BigInteger()))
    op.add_column("sign_ins", sa.Column("login", sa.Text()))
    op.add_column("origins", sa.Column("waited_since", sa.Integer()))
    op.create_table(
        "tagged_repos",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
    )
