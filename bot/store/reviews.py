"""The last review of each pull request."""

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from bot.store.columns import Table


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
