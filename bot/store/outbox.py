"""How far each notification address has read the ledger, and what it has yet to be sent.

Ledger ids appear in order on both databases, so one number says what has been read. It is in the
ledger's own database, so a backup or a move keeps the two in step.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import JSON, delete, func, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Table


class Message(NamedTuple):
    # The kind of its event.
    kind: str
    text: str


class LedgerPosition(Table):
    __tablename__ = "notify_positions"
    # A hash of the address, which is a secret.
    address: Mapped[str] = mapped_column(primary_key=True)
    event_id: Mapped[int]
    # By number, the open pull requests that it has been told of, and their review's state then.
    pulls: Mapped[dict[str, str]] = mapped_column(JSON, default=dict)


class Unsent(Table):
    __tablename__ = "notify_outbox"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    address: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    text: Mapped[str]
    due_at: Mapped[datetime] = mapped_column(default=now)
    # Since the address last took a message.
    failures: Mapped[int] = mapped_column(default=0)
    # How often the address took another message after it had failed at this one.
    passed_over: Mapped[int] = mapped_column(default=0)


def position(session: Session, address: str) -> LedgerPosition | None:
    return session.get(LedgerPosition, address)


def begin_at(session: Session, address: str, event_id: int) -> None:
    """In an exclusive transaction. Another replica may have been first."""
    if position(session, address) is None:
        session.add(LedgerPosition(address=address, event_id=event_id))


def advance(
    session: Session,
    was: LedgerPosition,
    event_id: int,
    pulls: Mapping[str, str],
    messages: Iterable[Message],
) -> None:
    """Does nothing if another replica has moved on from `was`."""
    change = update(LedgerPosition).filter_by(address=was.address, event_id=was.event_id)
    change = change.values(event_id=event_id, pulls=pulls)
    if session.scalar(change.returning(LedgerPosition.address)):
        session.add_all(Unsent(address=was.address, **message._asdict()) for message in messages)


def next_due(session: Session, address: str) -> Unsent | None:
    """One that keeps failing goes behind the others."""
    query = select(Unsent).filter_by(address=address).where(Unsent.due_at <= now())
    return session.scalar(query.order_by(Unsent.failures, Unsent.passed_over, Unsent.id).limit(1))


def ids_of_kind(session: Session, address: str, kind: str, most: int) -> Sequence[int]:
    query = select(Unsent.id).filter_by(address=address, kind=kind)
    return session.scalars(query.order_by(Unsent.id).limit(most)).all()


def count(session: Session, address: str, *, failed: bool = False) -> int:
    query = select(func.count()).where(Unsent.address == address)
    return session.scalar(query.where(Unsent.failures > 0) if failed else query) or 0


def remove(session: Session, ids: Collection[int]) -> None:
    session.execute(delete(Unsent).where(Unsent.id.in_(ids)))


def postpone(session: Session, ids: Collection[int], until: datetime) -> None:
    change = update(Unsent).where(Unsent.id.in_(ids))
    session.execute(change.values(failures=Unsent.failures + 1, due_at=until))


def retry_now(session: Session, address: str) -> None:
    """The address has taken a message, so it may take those that failed."""
    change = update(Unsent).filter_by(address=address).where(Unsent.failures > 0)
    session.execute(change.values(failures=0, passed_over=Unsent.passed_over + 1, due_at=now()))
