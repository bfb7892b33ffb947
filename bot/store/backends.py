"""Where SQLite and PostgreSQL differ: connecting, taking turns to write, and locking.

Both have one writing transaction at a time, from its first write to its commit. So ids appear in
order, and what a transaction reads after a write stays true until it commits. SQLite works that
way by itself; PostgreSQL is made to, with an advisory lock.

Named locks are files beside SQLite's database, and advisory locks on a connection each in
PostgreSQL. Either kind is released when its holder is killed. An advisory lock also goes with its
connection while the holder lives on, so a lock yields a test of whether it is still held.
"""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, create_engine, event, func, make_url, select, text
from sqlalchemy.exc import SQLAlchemyError

from bot.errors import BotError

StillHeld = Callable[[], bool]

# The seconds that a statement waits for another's lock. None: as long as the backend usually does.
PATIENCE: ContextVar[float | None] = ContextVar("patience", default=None)
_SQLITE_PATIENCE = 60

# With these, each end notices within a minute that the other has lost power or network.
_CLIENT_OPTIONS = {
    "application_name": "policybot",
    "client_encoding": "utf8",
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
_SERVER_OPTIONS = {
    "tcp_keepalives_idle": "30",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "60000",
    # A stalled process must not keep the turn to write.
    "idle_in_transaction_session_timeout": "2min",
    # A transaction that has waited for its turn must see what the one before it wrote.
    "default_transaction_isolation": "read committed",
}
_REPLICAS = text(
    "SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database "
    "WHERE datname = current_database() AND locktype = 'advisory' AND objsubid = 1 "
    "AND (classid::bigint << 32 | objid::bigint) = :key"
)


class BusyError(BotError):
    """A lock was not free within the seconds of patience given."""

    def __init__(self, name: str) -> None:
        super().__init__(f"the lock {name} is held")


class Sqlite:
    def __init__(self, url: URL) -> None:
        self.file: Path | None = Path(url.database or "")
        self.engine = create_engine(url, hide_parameters=True, max_overflow=-1)
        event.listen(self.engine, "connect", self._tune)
        event.listen(self.engine, "checkout", self._set_patience)
        # It holds the desk's OAuth secret. SQLite gives its side files the same mode, and reports
        # a path that cannot be used. An existing file is not opened: closing would drop its locks.
        with suppress(OSError):
            self.file.touch(mode=0o600, exist_ok=False)

    @contextmanager
    def lock(self, name: str, patience: float) -> Iterator[StillHeld]:
        try:
            held = FileLock(f"{self.file}.{name}.lock").acquire(patience)
        except Timeout:
            raise BusyError(name) from None
        with held:
            yield lambda: True

    def take_turn(self, connection: Connection) -> None:
        if not connection.connection.in_transaction:
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    def hold_still(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def roll_call(self) -> frozenset[int]:
        return frozenset()

    def close(self) -> None:
        self.engine.dispose()

    def _tune(self, connection: Any, record: Any) -> None:
        self._set_patience(connection, record)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    @staticmethod
    def _set_patience(connection: Any, *_: object) -> None:
        seconds = PATIENCE.get() or _SQLITE_PATIENCE
        connection.execute(f"PRAGMA busy_timeout = {int(1000 * seconds)}")


class Postgres:
    file: Path | None = None

    def __init__(self, url: URL, latest_url: Callable[[], str]) -> None:
        address = url.set(drivername="postgresql+psycopg", query={**_CLIENT_OPTIONS, **url.query})
        try:
            self.engine = create_engine(
                address, hide_parameters=True, max_overflow=-1, pool_pre_ping=True
            )
        except ImportError:
            raise BotError(
                "PostgreSQL needs psycopg; install policybot's extra `postgres`"
            ) from None
        self._presence: Connection | None = None
        self._latest_url = latest_url
        event.listen(self.engine, "do_connect", self._before_connecting)
        event.listen(self.engine, "connect", self._tune)
        event.listen(self.engine, "checkout", self._set_patience)
        event.listen(self.engine, "before_execute", self._before_statement)

    @contextmanager
    def lock(self, name: str, patience: float) -> Iterator[StillHeld]:
        key, deadline, asking = _key(f"lock {name}"), time.monotonic() + patience, threading.Lock()

        def still_held() -> bool:
            with asking, suppress(SQLAlchemyError):
                return not connection.invalidated and connection.scalar(select(1)) == 1
            return False

        with self._connect() as connection:
            if patience < 0:
                connection.execute(select(func.pg_advisory_lock(key)))
            while patience >= 0 and not connection.scalar(select(func.pg_try_advisory_lock(key))):
                if time.monotonic() >= deadline:
                    raise BusyError(name)
                time.sleep(0.05)
            try:
                # A holder that has just lost the lock may be in the middle of a commit.
                self.take_turn(connection)
                yield still_held
            finally:
                try:
                    connection.execute(select(func.pg_advisory_unlock(key)))
                except SQLAlchemyError:
                    # It must not go back to the pool with the lock.
                    connection.invalidate()

    def take_turn(self, connection: Connection) -> None:
        connection.execute(select(func.pg_advisory_xact_lock(_key("writing"))))

    def hold_still(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")

    def roll_call(self) -> frozenset[int]:
        key = _key("serving")
        try:
            if self._presence is None:
                self._presence = self._connect()
                self._presence.execute(select(func.pg_advisory_lock_shared(key)))
            return frozenset(self._presence.scalars(_REPLICAS, {"key": key}))
        except SQLAlchemyError:
            self._leave()
            raise

    def close(self) -> None:
        self._leave()
        self.engine.dispose()

    def _leave(self) -> None:
        presence, self._presence = self._presence, None
        if presence:
            presence.invalidate()
            presence.close()

    def _connect(self) -> Connection:
        return self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def _before_connecting(self, _: object, __: object, ___: object, options: Any) -> None:
        """Only who signs in is read again: all of a process's locks must be in one database."""
        with suppress(SQLAlchemyError, ValueError):
            latest, first = make_url(self._latest_url()), self.engine.url
            if all(getattr(latest, p) == getattr(first, p) for p in ("host", "port", "database")):
                given = {"user": latest.username, "password": latest.password}
                options.update({name: value for name, value in given.items() if value})
        usual = self.engine.url.query["connect_timeout"]
        # libpq takes no less.
        options["connect_timeout"] = "2" if PATIENCE.get() else usual

    @staticmethod
    def _set_patience(connection: Any, record: Any, _: object) -> None:
        if (seconds := PATIENCE.get()) != record.info.get("patience"):
            limit = int(1000 * seconds) if seconds else "DEFAULT"
            connection.execute(f"SET lock_timeout = {limit}")
            connection.commit()
            record.info["patience"] = seconds

    def _before_statement(self, connection: Connection, statement: Any, *_: object) -> None:
        if getattr(statement, "is_dml", False):
            self.take_turn(connection)

    @staticmethod
    def _tune(connection: Any, _: object) -> None:
        for setting in _SERVER_OPTIONS.items():
            connection.execute("SELECT set_config(%s, %s, false)", setting)
        connection.commit()


def backend_for(url: str, latest_url: Callable[[], str] | None = None) -> Sqlite | Postgres:
    if re.match(r"[^/]*//[^:/]*:[^@]*@.*@", url):
        # The rest of the password would be taken for the host, and errors name the host.
        raise BotError("POLICYBOT_DATABASE_URL has an @ in its password; write it as %40")
    with suppress(SQLAlchemyError, ValueError):
        address = make_url(url)
        if address.get_backend_name() in ("postgresql", "postgres"):
            return Postgres(address, latest_url or (lambda: url))
        if address.drivername == "sqlite" and address.database not in (None, "", ":memory:"):
            return Sqlite(address)
    raise BotError(
        "POLICYBOT_DATABASE_URL is not a database address like postgresql://user:password@host/name"
    )


def _key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"policybot {name}".encode()).digest()[:8], signed=True)
