"""The database connection, its migrations, and locks that hold across processes.

Work under a lock is fenced: once the lock is lost, that work commits nothing more, and
`confirm_locks` lets it stop before it writes elsewhere.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from bot.errors import BotError
from bot.store import ledger
from bot.store.backends import Postgres, Sqlite, StillHeld, backend_for

MIGRATIONS = Path(__file__).parent / "migrations"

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
    def __init__(self, url: str) -> None:
        self._backend = backend_for(url)
        self.engine, self.file = self._backend.engine, self._backend.file
        self._migrate()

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

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            with self.lock("migrate"), self.engine.begin() as connection:
                # SQLite's driver would commit each CREATE alone, and a kill leave half a schema.
                self._backend.take_turn(connection)
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError:
            raise BotError(
                "the database was written by a newer policybot; upgrade this one"
            ) from None
        except (SQLAlchemyError, OSError) as error:
            raise BotError(f"cannot open the database: {reason(error)}") from None


def reason(error: Exception) -> str:
    """The driver's own words, on one line and without the statement."""
    return re.sub(r"\s+", " ", str(getattr(error, "orig", None) or error)).strip()
