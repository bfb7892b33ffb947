"""What agents asked leads for, and the windows that came of it."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Table


class ApprovalRequest(Table):
    """What an agent asked a lead for. Approved and with hours, it is a window."""

    __tablename__ = "approval_requests"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    agent: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    reason: Mapped[str]
    entry: Mapped[Any] = mapped_column(JSON)
    # What the entry meant when it was shown: [capability, target] pairs.
    powers: Mapped[list[list[str]]] = mapped_column(JSON)
    hours: Mapped[float | None]
    state: Mapped[str] = mapped_column(default="pending", index=True)
    decided_by: Mapped[str | None]
    decided_at: Mapped[datetime | None]
    note: Mapped[str] = mapped_column(default="")
    ends_at: Mapped[datetime | None]
    # A window whose end is not yet in the ledger. It counts only until `ends_at` all the same.
    open: Mapped[bool] = mapped_column(default=False, index=True)
