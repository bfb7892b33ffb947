"""The latest webhook deliveries."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.store.columns import Table


class Delivery(Table):
    """When a webhook delivery was last `accepted` or `rejected`, for `doctor` to see."""

    __tablename__ = "deliveries"
    result: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]
