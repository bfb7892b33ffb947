"""What all tables share. A change to a table needs a migration; a test compares the two."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

# Ids are never reused, so that "newer than the last one seen" stays true after a delete.
GROWING_IDS = {"sqlite_autoincrement": True}


class UtcTime(TypeDecorator[datetime]):
    """A time in UTC. SQLite would drop the zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class StorableText(TypeDecorator[str]):
    """Text from anywhere. PostgreSQL cannot store a NUL, nor either database half a character."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


class Table(DeclarativeBase):
    type_annotation_map: ClassVar = {
        datetime: UtcTime,
        str: StorableText,
        dict[str, Any]: JSON,
        list[str]: JSON,
    }


class Dated:
    """A restored forge hands its ids out again, so each is kept with the age of its holder."""

    # When the forge made it, in seconds. Null until that has been read.
    created: Mapped[int | None] = mapped_column(BigInteger)
    # In a row from revision 0001: a time, in seconds, at which it existed already.
    existed_by: Mapped[int | None] = mapped_column(BigInteger)
