"""Mail threads."""

from datetime import datetime

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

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
