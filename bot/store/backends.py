"""Where SQLite and PostgreSQL differ: connecting, locking, and the order of the ledger.

SQLite serves one machine, and its locks are files beside the database. PostgreSQL's are advisory
locks, each on a connection of its own. Either kind is released when its holder is killed.
"""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from bot.errors import BotError

# With these the server notices within a minute that a lock's holder has lost power or network.
_KEEPALIVE = {"tcp_keepalives_idle": 30, "tcp_keepalives_interval": 10, "tcp_keepalives_count": 3}


class BusyError(BotError):
    """A lock was not free within the seconds of patience given."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the lock {name} is held")


class Sqlite:
    def __init__(self, url: URL) -> None:
        self.file: Path | None = Path(url.database or "")
        self.engine = create_engine(
            url, hide_parameters=True, max_overflow=-1, connect_args={"timeout": 60}
        )
        event.listen(self.engine, "connect", self._tune)

    @contextmanager
    def lock(self, name: str, patience: float) -> Iterator[None]:
        try:
            held = FileLock(f"{self.file}.{name}.lock").acquire(patience)
        except Timeout:
            raise BusyError(name) from None
        with held:
            yield

    def begin_schema_change(self, connection: Connection) -> None:
        # The driver would commit each CREATE alone, and a kill leave half a schema.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def queue_for_ledger(self, session: Session) -> None:
        """There is one writer at a time already."""

    @staticmethod
    def _tune(connection: Any, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")


class Postgres:
    file: Path | None = None

    def __init__(self, url: URL) -> None:
        address = url.set(
            drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}
        )
        try:
            self.engine = create_engine(
                address, hide_parameters=True, max_overflow=-1, pool_pre_ping=True
            )
        except ImportError:
            raise BotError(
                "PostgreSQL needs psycopg; install policybot's extra `postgres`"
            ) from None
        event.listen(self.engine, "connect", self._tune)

    @contextmanager
    def lock(self, name: str, patience: float) -> Iterator[None]:
        key, deadline = _key(name), time.monotonic() + patience
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            if patience < 0:
                connection.execute(select(func.pg_advisory_lock(key)))
            while patience >= 0 and not connection.scalar(select(func.pg_try_advisory_lock(key))):
                if time.monotonic() >= deadline:
                    raise BusyError(name)
                time.sleep(0.05)
            try:
                yield
            finally:
                # A connection that is gone has taken its lock with it.
                with suppress(SQLAlchemyError):
                    connection.execute(select(func.pg_advisory_unlock(key)))

    def begin_schema_change(self, connection: Connection) -> None:
        """Changes of schema are part of the transaction already."""

    def queue_for_ledger(self, session: Session) -> None:
        """Ids must appear in order, or a reader that resumes from one would miss an event."""
        session.execute(select(func.pg_advisory_xact_lock(_key("ledger"))))

    @staticmethod
    def _tune(connection: Any, _: object) -> None:
        for name, value in _KEEPALIVE.items():
            connection.execute(f"SET {name} = {value}")
        connection.commit()


def backend_for(url: str) -> Sqlite | Postgres:
    with suppress(SQLAlchemyError, ValueError):
        address = make_url(url)
        if address.get_backend_name() in ("postgresql", "postgres"):
            return Postgres(address)
        if address.drivername == "sqlite" and address.database not in (None, "", ":memory:"):
            return Sqlite(address)
    raise BotError(
        "POLICYBOT_DATABASE_URL is not a database address like postgresql://user:password@host/name"
    )


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"policybot {name}".encode()).digest()[:8], signed=True)
