"""Creation times beside the forge's ids, repos with tag rules, and where a power waited."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("accounts", "anchor", "bindings"):
        op.add_column(name, sa.Column("created", sa.BigInteger()))
        op.add_column(name, sa.Column("existed_by", sa.BigInteger()))
    _date_by_the_ledger()
    op.add_column("sign_ins", sa.Column("created", sa.BigInteger()))
    op.add_column("sign_ins", sa.Column("login", sa.Text()))
    op.add_column("origins", sa.Column("waited_since", sa.Integer()))
    op.create_table(
        "tagged_repos",
        sa.Column("repo_id", sa.BigInteger(), primary_key=True, autoincrement=False),
    )


def _date_by_the_ledger() -> None:
    """All existed by the last event. Where there is one for its making, that says more."""
    ledger = sa.table("ledger", sa.column("at", sa.DateTime()), *map(sa.column, ("kind", "agent")))
    latest, bind = sa.func.max(ledger.c.at), op.get_bind()

    def date(table: str, at: datetime, **row: str) -> None:
        rows = sa.update(sa.table(table, *map(sa.column, ("existed_by", *row))))
        seconds = int(at.replace(tzinfo=UTC).timestamp())
        op.execute(rows.filter_by(**row).values(existed_by=seconds))

    def made(*kinds: str) -> Sequence[Any]:
        by_agent = sa.select(ledger.c.agent, latest).group_by(ledger.c.agent)
        return bind.execute(by_agent.where(ledger.c.kind.in_(kinds))).all()

    if last := bind.scalar(sa.select(latest)):
        for table in ("accounts", "anchor", "bindings"):
            date(table, last)
    for agent, at in made("account.created", "account.bound"):
        date("accounts", at, agent=agent)
    for agent, at in made("vault.created"):
        date("bindings", at, kind="own", name=f"vault-{agent}")
