"""Which agent asked for which pull request."""

from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import Table


class Proposal(Table):
    """Who asked for a branch under proposals/. Written before the branch is."""

    __tablename__ = "proposals"
    branch: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    proposer: Mapped[str] = mapped_column(index=True)
    agent: Mapped[str]
    reason: Mapped[str]
    number: Mapped[int | None] = mapped_column(unique=True)


def on_branch(session: Session, branch: str) -> Proposal | None:
    return session.get(Proposal, branch)


def numbered(session: Session, number: int) -> Proposal | None:
    return session.scalar(select(Proposal).filter_by(number=number))


def free_number(session: Session, number: int) -> None:
    """A restored forge hands a number out again."""
    session.execute(update(Proposal).filter_by(number=number).values(number=None))


def forget_all(session: Session) -> None:
    session.execute(delete(Proposal))
