"""The database connection, its migrations, and locks that hold across processes.

Work under a lock is fenced: once the lock is lost, that work commits nothing more, and
`confirm_locks` lets it stop before it writes elsewhere.
"""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import inspect, text
from sqlalchemy.exc import OperationalError, SQLAlchemyError
from sqlalchemy.orm import Session

from bot.errors import BotError
from bot.store import ledger
from bot.store.backends import PATIENCE, Postgres, Sqlite, StillHeld, backend_for

MIGRATIONS = Path(__file__).parent / "migrations"
_REVISIONS = "alembic_version"

# All that a database which is locked, full, damaged or away can raise.
FAILURES = (BotError, SQLAlchemyError, OSError)
# What it raises when it was open, and a statement then failed for such a cause.
DatabaseError = OperationalError

T = TypeVar("T")

_held: ContextVar[tuple[tuple[str, StillHeld], ...]] = ContextVar("locks", default=())


class LockLostError(BotError):
    def __init__(self, name: str) -> None:
        super().__init__(f"the lock {name} was lost with its database connection; try again")


class _Session(Session):
    def __init__(self, backend: Sqlite | Postgres) -> None:
        super().__init__(backend.engine, expire_on_commit=False)
        self._backend = backend

    def take_turn(self) -> None:
        self._backend.take_turn(self.connection())

    def merge(self, instance: T, **options: Any) -> T:
        # It looks before it inserts, and two at once would both find nothing.
        self.take_turn()
        return super().merge(instance, **options)


class Store:
    def __init__(
        self, url: str, *, migrate: bool = True, latest_url: Callable[[], str] | None = None
    ) -> None:
        """`latest_url` is asked for the user and the password at each new connection."""
        self._backend = backend_for(url, latest_url)
        self.engine, self.file = self._backend.engine, self._backend.file
        self._migrated = False
        if migrate:
            self.migrate()

    @contextmanager
    def impatient(self, seconds: float) -> Iterator[None]:
        """What is begun within fails if it has to wait this long for another writer."""
        before = PATIENCE.set(seconds)
        try:
            yield
        finally:
            PATIENCE.reset(before)

    @contextmanager
    def begin(self, *, exclusive: bool = False) -> Iterator[Session]:
        """One transaction. Rows stay readable after it.

        Other writers wait from its first write on or, if it is `exclusive`, from its start.
        """
        with _Session(self._backend) as session, session.begin():
            if exclusive:
                session.take_turn()
            yield session
            session.add_all(session.info.pop(ledger.PENDING, ()))
            session.flush()
            self.confirm_locks()

    @contextmanager
    def snapshot(self) -> Iterator[Session]:
        """For reading: all queries see the database as the first one did, and no writer waits."""
        with _Session(self._backend) as session, session.begin():
            self._backend.hold_still(session.connection())
            yield session

    @contextmanager
    def lock(self, name: str, patience: float = -1, *, fence: bool = True) -> Iterator[None]:
        """Excludes other threads, processes and replicas. Raises BusyError after `patience`."""
        with self._backend.lock(name, patience) as still_held:
            before = _held.set(_held.get() + ((name, still_held),) * fence)
            try:
                yield
            finally:
                _held.reset(before)

    def confirm_locks(self) -> None:
        """Raises if the caller has lost a lock, which someone else may hold by now."""
        for name, still_held in _held.get():
            if not still_held():
                raise LockLostError(name)

    def roll_call(self) -> frozenset[int]:
        """Joins the replicas, and names each by a number that lasts as long as its connection."""
        return self._backend.roll_call()

    def close(self) -> None:
        self._backend.close()

    def salvage(self, table: str) -> list[dict[str, Any]]:
        """What can be read of a table, of any version, in a database that may not open."""
        query = f"SELECT * FROM {table}"
        with suppress(SQLAlchemyError), self.engine.connect() as connection:
            return [dict(row) for row in connection.exec_driver_sql(query).mappings()]
        if self.file and not self._migrated:
            # This takes no lock and needs no room, but misses what is still only in the log.
            # It is not for a process that has the file open: closing it would drop those locks.
            frozen = f"{self.file.absolute().as_uri()}?immutable=1"
            with suppress(sqlite3.Error), closing(sqlite3.connect(frozen, uri=True)) as plain:
                plain.row_factory = sqlite3.Row
                return [dict(row) for row in plain.execute(query)]
        return []

    def migrate(self) -> None:
        """A database that is up to date is only read, so it opens while it is locked or full."""
        if self._migrated:
            return
        latest = max(file.name.partition("_")[0] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
        try:
            with self.engine.connect() as connection:
                known = inspect(connection).has_table(_REVISIONS)
                found = connection.scalar(text(f"SELECT * FROM {_REVISIONS}")) if known else None
            if found != latest:
                self._upgrade()
        except (SQLAlchemyError, OSError) as error:
            raise BotError(f"cannot open the database: {reason(error)}") from None
        self._migrated = True

    def _upgrade(self) -> None:
        # Here, because loading Alembic takes a fifth of a command's start.
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.lock("migrate", PATIENCE.get() or -1), self.engine.begin() as connection:
            # SQLite's driver would commit each CREATE alone, and a kill leave half a schema.
            self._backend.take_turn(connection)
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise BotError(
                    "the database was written by a newer policybot; upgrade this one"
                ) from None


def reason(error: Exception) -> str:
    """The driver's own words, on one line and without the statement."""
    return re.sub(r"\s+", " ", str(getattr(error, "orig", None) or error)).strip()
