"""Which agent asked for which pull request."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import Table
from bot.store.ledger import Event
from bot.store.reviews import Reviewed
from bot.store.steps import Step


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


def save(session: Session, branch: str, proposer: str, agent: str, reason: str) -> None:
    session.merge(Proposal(branch=branch, proposer=proposer, agent=agent, reason=reason))


def set_number(session: Session, branch: str, number: int) -> None:
    free_number(session, number)
    session.execute(update(Proposal).filter_by(branch=branch).values(number=number))


def last_event(session: Session, proposer: str, agent: str) -> Event | None:
    """What the proposer last did about that agent."""
    query = select(Event).filter_by(actor=proposer, agent=agent).order_by(Event.id.desc())
    return session.scalar(query.where(Event.kind.startswith("proposal.")).limit(1))


def unmerged(session: Session, proposer: str) -> Sequence[Proposal]:
    merged = select(Step.pull).where(Step.pull.is_not(None))
    condition = Proposal.number.is_(None) | Proposal.number.not_in(merged)
    return session.scalars(select(Proposal).filter_by(proposer=proposer).where(condition)).all()


def latest(
    session: Session, proposer: str, limit: int, number: int | None = None
) -> list[tuple[Proposal, Reviewed | None, Step | None]]:
    """Each with its last review and its merge, newest first."""
    query = (
        select(Proposal, Reviewed, Step)
        .outerjoin(Reviewed, Reviewed.number == Proposal.number)
        .outerjoin(Step, Step.pull == Proposal.number)
        .where(Proposal.proposer == proposer)
        .where(Proposal.number == number if number else Proposal.number > 0)
        .order_by(Proposal.number.desc())
    )
    return [(row[0], row[1], row[2]) for row in session.execute(query.limit(limit))]


def open_reviews(session: Session) -> list[tuple[Reviewed, Proposal | None]]:
    """Each open pull request that has been reviewed, with its proposal if an agent made it."""
    query = (
        select(Reviewed, Proposal)
        .outerjoin(Proposal, Proposal.number == Reviewed.number)
        .where(Reviewed.open, Reviewed.head != "")
    )
    return [(row[0], row[1]) for row in session.execute(query.order_by(Reviewed.number))]
