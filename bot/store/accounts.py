"""Agents' accounts on the forge."""

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from bot.store.columns import Dated, Table


class Account(Dated, Table):
    """An agent's forge account. The row and its nonce exist before the account does."""

    __tablename__ = "accounts"
    login: Mapped[str] = mapped_column(primary_key=True)
    agent: Mapped[str] = mapped_column(index=True)
    user_id: Mapped[int | None] = mapped_column(BigInteger, unique=True)
    # Null for an adopted account.
    nonce: Mapped[str | None]
    # The forge does not show these limits, so only this says that they were set.
    confined: Mapped[bool] = mapped_column(default=False)
    # The bot unlocks only what it locked.
    locked: Mapped[bool] = mapped_column(default=False)
