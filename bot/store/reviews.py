"""The last review of each pull request."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, delete, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.store.columns import Table
from bot.store.ledger import Event

POSTED = "review.posted"


class Reviewed(Table):
    """The last review of a pull request, and what its comment should say."""

    __tablename__ = "reviewed"
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    head: Mapped[str] = mapped_column(default="")
    title: Mapped[str] = mapped_column(default="")
    open: Mapped[bool] = mapped_column(default=True, index=True)
    state: Mapped[str] = mapped_column(default="")
    headline: Mapped[str] = mapped_column(default="")
    comment_id: Mapped[int | None] = mapped_column(BigInteger)
    body: Mapped[str] = mapped_column(default="")
    receipt: Mapped[str] = mapped_column(default="")
    draft: Mapped[bool] = mapped_column(default=False)
    # A login, or an agent's slug.
    proposer: Mapped[str] = mapped_column(default="")


def get(session: Session, number: int) -> Reviewed | None:
    return session.get(Reviewed, number)


def save(session: Session, number: int, **values: str | int) -> None:
    session.merge(Reviewed(number=number, **values))


def last_posted(session: Session, number: int) -> dict[str, Any]:
    """The facts of the ledger's latest event for this pull request's review."""
    query = select(Event.data).where(Event.kind == POSTED, Event.text.startswith(f"#{number} at "))
    return session.scalar(query.order_by(Event.id.desc()).limit(1)) or {}


def open_heads(session: Session) -> dict[int, str]:
    return dict(session.execute(select(Reviewed.number, Reviewed.head).where(Reviewed.open)).all())


def with_head(session: Session, head: str) -> Sequence[int]:
    return session.scalars(select(Reviewed.number).filter_by(head=head)).all()


def close(session: Session, number: int) -> None:
    session.execute(update(Reviewed).filter_by(number=number).values(open=False))


def clear(session: Session, number: int) -> None:
    """The number is another pull request's now."""
    blank = {"head": "", "body": "", "receipt": "", "comment_id": None}
    session.execute(update(Reviewed).filter_by(number=number).values(blank))


def forget_all(session: Session) -> None:
    session.execute(delete(Reviewed))
