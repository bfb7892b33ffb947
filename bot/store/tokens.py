"""Office tokens, stored only as hashes."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Table


class Token(Table):
    """An office token: an agent's, or a human's or service's with capabilities of its own."""

    __tablename__ = "tokens"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str] = mapped_column(unique=True)
    agent: Mapped[str | None] = mapped_column(index=True)
    login: Mapped[str | None]
    capabilities: Mapped[list[str]] = mapped_column(default=list)
    note: Mapped[str] = mapped_column(default="")
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]
