"""Mail threads."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import BigInteger, func, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Table


class Thread(Table):
    """Who is in a mail thread. Its messages are in the issue."""

    __tablename__ = "threads"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    repo_id: Mapped[int] = mapped_column(BigInteger)
    number: Mapped[int]
    sender: Mapped[str] = mapped_column(index=True)
    recipient: Mapped[str] = mapped_column(index=True)
    subject: Mapped[str]
    unread_by: Mapped[str | None]
    open: Mapped[bool] = mapped_column(default=True)


def add(session: Session, thread: Thread) -> None:
    session.add(thread)
    session.flush()


def get(session: Session, thread_id: int) -> Thread | None:
    return session.get(Thread, thread_id)


def change(session: Session, thread_id: int, **values: object) -> Thread:
    session.execute(update(Thread).filter_by(id=thread_id).values(**values))
    return session.get_one(Thread, thread_id)


def mark_read(session: Session, thread_id: int, by: str) -> None:
    session.execute(update(Thread).filter_by(id=thread_id, unread_by=by).values(unread_by=None))


def latest_of(session: Session, agent: str, limit: int, *, closed: bool) -> Sequence[Thread]:
    theirs = (Thread.sender == agent) | (Thread.recipient == agent)
    query = select(Thread).where(theirs, Thread.open != closed).order_by(Thread.at.desc())
    return session.scalars(query.limit(limit)).all()


def open_counts(session: Session) -> dict[str, int]:
    """By recipient."""
    counts = select(Thread.recipient, func.count()).where(Thread.open).group_by(Thread.recipient)
    return dict(session.execute(counts).all())


def is_superseded(session: Session, thread: Thread) -> bool:
    """Whether a later thread has its issue's number."""
    same = select(Thread.id).filter_by(repo_id=thread.repo_id, number=thread.number)
    return bool(session.scalar(same.where(Thread.id > thread.id)))
