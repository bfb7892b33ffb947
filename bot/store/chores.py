"""Chores: where the forge has yet to follow a change."""

from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from bot.store.columns import GROWING_IDS, Table


class Chore(Table):
    """Where the forge has yet to follow a change. Written in the change's own transaction."""

    __tablename__ = "chores"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    step_id: Mapped[int | None] = mapped_column(ForeignKey("steps.id"))
    scope: Mapped[dict[str, Any]]
