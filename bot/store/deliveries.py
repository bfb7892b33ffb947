"""The latest webhook deliveries."""

from datetime import datetime

from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import Table


class Delivery(Table):
    """When a webhook delivery was last `accepted` or `rejected`, for `doctor` to see."""

    __tablename__ = "deliveries"
    result: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]


def note(session: Session, result: str) -> None:
    session.merge(Delivery(result=result, at=now()))


def latest(session: Session) -> set[tuple[str, datetime]]:
    return {(row.result, row.at) for row in session.scalars(select(Delivery))}


def try_writing(session: Session) -> None:
    """Only a commit shows a full disk. This write leaves nothing behind."""
    session.execute(insert(Delivery).values(result="health", at=now()))
    session.execute(delete(Delivery).filter_by(result="health"))
