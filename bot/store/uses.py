"""When each agent last used each power."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import Table
from policy_schema import Power


class Use(Table):
    __tablename__ = "uses"

    agent: Mapped[str] = mapped_column(primary_key=True)
    capability: Mapped[str] = mapped_column(primary_key=True)
    # A repo's name is in lower case.
    target: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]


def note(session: Session, agent: str, power: Power) -> None:
    session.merge(Use(agent=agent, capability=power.capability, target=power.target, at=now()))


def of_agent(session: Session, agent: str) -> dict[Power, datetime]:
    rows = session.scalars(select(Use).filter_by(agent=agent))
    return {Power(row.capability, row.target): row.at for row in rows}
