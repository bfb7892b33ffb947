"""The agents that an operator has suspended."""

from collections.abc import Collection, Sequence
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
    # Made by `suspend --all`. Only these are ended by `resume --all`.
    with_all: Mapped[bool] = mapped_column(default=False)


_AGENTS = select(Suspension.agent)


def agents(session: Session) -> frozenset[str]:
    return frozenset(session.scalars(_AGENTS))


def get(session: Session, agent: str) -> Suspension | None:
    return session.get(Suspension, agent)


def every(session: Session) -> Sequence[Suspension]:
    return session.scalars(select(Suspension).order_by(Suspension.agent)).all()


def add(session: Session, agent: str, by: str, reason: str, *, with_all: bool = False) -> None:
    session.merge(Suspension(agent=agent, at=now(), by=by, reason=reason, with_all=with_all))


def remove_with_all(session: Session, agents: Collection[str]) -> list[str]:
    """Returns those removed. One that has been suspended by name meanwhile stays."""
    deleted = delete(Suspension).where(Suspension.with_all, Suspension.agent.in_(agents))
    return sorted(session.scalars(deleted.returning(Suspension.agent)))


def remove(session: Session, agent: str) -> bool:
    """False if there was none."""
    deleted = delete(Suspension).filter_by(agent=agent).returning(Suspension.agent)
    return session.scalar(deleted) is not None
