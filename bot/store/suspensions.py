"""The agents that an operator has suspended."""

from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import Table


class Suspension(Table):
    __tablename__ = "suspensions"
    agent: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    by: Mapped[str]
    reason: Mapped[str]


def agents(session: Session) -> frozenset[str]:
    return frozenset(session.scalars(select(Suspension.agent)))


def get(session: Session, agent: str) -> Suspension | None:
    return session.get(Suspension, agent)


def add(session: Session, agent: str, by: str, reason: str) -> None:
    session.merge(Suspension(agent=agent, by=by, reason=reason))


def remove(session: Session, agent: str) -> bool:
    """False if there was none."""
    deleted = delete(Suspension).filter_by(agent=agent).returning(Suspension.agent)
    return session.scalar(deleted) is not None
