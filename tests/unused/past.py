"""An office whose past can be made longer."""

from datetime import timedelta
from importlib import import_module

from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import select

from bot.store.runs import RunRecord
from bot.store.steps import Step
from bot.store.tokens import Token
from bot.store.uses import Use


def age(bot, days):
    """As if each step, use, run and revocation had happened this long before."""
    times = {Step: ["at"], Use: ["at"], RunRecord: ["started_at"], Token: ["revoked_at"]}
    with bot.store.begin() as session:
        for table, names in times.items():
            for row in session.scalars(select(table)):
                for name in names:
                    setattr(row, name, (at := getattr(row, name)) and at - timedelta(days=days))


def upgrade_uses(store):
    """As if the release that notes every use had been installed just now."""
    with (
        store.engine.begin() as connection,
        Operations.context(MigrationContext.configure(connection)),
    ):
        for table in ("daily_uses", "uses_noted"):
            connection.exec_driver_sql(f"DROP TABLE {table}")
        import_module("bot.store.migrations.versions.0008_daily_uses").upgrade()


def keys(rows, agent):
    return {
        f"{row['capability']} {row['target']}".strip(): row for row in rows if row["agent"] == agent
    }
