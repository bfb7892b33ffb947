"""Which agent asked for which pull request."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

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
