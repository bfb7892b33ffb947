"""The parts of a run's record that are erased with age: its texts and its tool calls."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ForeignKey, delete, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import Table
from bot.store.runs import RunRecord

# So that erasing a long history never keeps other writers waiting.
_ERASED_AT_ONCE = 20


class RunText(Table):
    __tablename__ = "run_texts"
    run_id: Mapped[int] = mapped_column(
        ForeignKey("runs.id"), primary_key=True, autoincrement=False
    )
    prompt: Mapped[str]
    closing: Mapped[str] = mapped_column(default="")


class RunCall(Table):
    __tablename__ = "run_calls"
    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    # When the office heard of it.
    at: Mapped[datetime] = mapped_column(default=now)
    tool: Mapped[str]
    target: Mapped[str]
    outcome: Mapped[str]


def add(session: Session, row: RunText | RunCall) -> None:
    session.add(row)


def texts(session: Session, run_id: int) -> RunText | None:
    return session.get(RunText, run_id)


def calls(
    session: Session, run_id: int, numbers: Collection[int] | None = None
) -> Sequence[RunCall]:
    query = select(RunCall).filter_by(run_id=run_id).order_by(RunCall.number)
    if numbers is not None:
        query = query.where(RunCall.number.in_(numbers))
    return session.scalars(query).all()


def count_calls(session: Session, run_id: int) -> int:
    return session.scalar(select(func.count()).where(RunCall.run_id == run_id)) or 0


def erase_some(session: Session, ended_before: datetime) -> bool:
    """Whether there were any."""
    old = select(RunText.run_id).join(RunRecord).where(RunRecord.ended_at < ended_before)
    if ids := session.scalars(old.limit(_ERASED_AT_ONCE)).all():
        session.execute(delete(RunCall).where(RunCall.run_id.in_(ids)))
        session.execute(delete(RunText).where(RunText.run_id.in_(ids)))
    return bool(ids)
