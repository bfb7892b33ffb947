"""The agents that an operator has suspended."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.clock import now
from bot.store.columns import Table


class Suspension(Table):
    __tablename__ = "suspensions"
    agent: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    by: Mapped[str]
    reason: Mapped[str]
