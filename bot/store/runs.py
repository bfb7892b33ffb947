"""The record of runs."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Table


class RunRecord(Table):
    __tablename__ = "runs"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    agent: Mapped[str] = mapped_column(index=True)
    by: Mapped[str]
    started_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    outcome: Mapped[str | None]
    # Null if the client did not live to report it.
    cost_usd: Mapped[float | None]
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    user_id: Mapped[int] = mapped_column(BigInteger)
    # The name of its token on the forge, until that is deleted.
    forge_token: Mapped[str | None]
