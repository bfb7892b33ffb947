"""The revocations that have failed and are not mended, so that each is in the ledger only once."""

from collections.abc import Iterable

from sqlalchemy import delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.store.columns import Table


class FailedStop(Table):
    __tablename__ = "failed_stops"
    agent: Mapped[str] = mapped_column(primary_key=True)
    # What it may still have: see `bot.reconcile.failures`.
    part: Mapped[str] = mapped_column(primary_key=True)


def every(session: Session) -> set[tuple[str, str]]:
    return {(row.agent, row.part) for row in session.scalars(select(FailedStop))}


def add(session: Session, agent: str, parts: Iterable[str]) -> None:
    session.add_all(FailedStop(agent=agent, part=part) for part in parts)


def remove(session: Session, pairs: Iterable[tuple[str, str]]) -> None:
    for agent, part in pairs:
        session.execute(delete(FailedStop).filter_by(agent=agent, part=part))
