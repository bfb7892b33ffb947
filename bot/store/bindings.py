"""The forge's ids for the repos and people that the policy names."""

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from bot.store.columns import Dated, Table


class Binding(Dated, Table):
    """The forge's id for a name in the policy: a `repo`, one of the bot's `own`, or a `person`."""

    __tablename__ = "bindings"
    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    forge_id: Mapped[int | None] = mapped_column(BigInteger)
    nonce: Mapped[str | None]
