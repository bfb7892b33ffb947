"""The database connection, its migrations, and locks that hold across processes."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock, Timeout
from sqlalchemy import create_engine, event, make_url
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session, sessionmaker

from bot.errors import BotError

MIGRATIONS = Path(__file__).parent / "migrations"


class BusyError(BotError):
    """A lock was not free within the seconds of patience given."""


class Store:
    def __init__(self, url: str) -> None:
        try:
            address = make_url(url)
            self.engine = create_engine(
                address, hide_parameters=True, max_overflow=-1, connect_args={"timeout": 60}
            )
        except (SQLAlchemyError, ValueError, ImportError):
            raise BotError("POLICYBOT_DATABASE_URL is not a database address") from None
        self.file = Path(address.database or "")
        event.listen(self.engine, "connect", _tune_sqlite)
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)
        self._migrate()

    def begin(self) -> AbstractContextManager[Session]:
        """One transaction. Rows stay readable after it."""
        return self._sessions.begin()

    @contextmanager
    def lock(self, name: str, patience: float = -1) -> Iterator[None]:
        """Excludes other threads and processes, and is released if this one is killed."""
        try:
            held = FileLock(f"{self.file}.{name}.lock").acquire(patience)
        except Timeout:
            raise BusyError(f"the lock {name} is held") from None
        with held:
            yield

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            with self.lock("migrate"), self.engine.begin() as connection:
                # The driver would commit each CREATE alone, and a kill leave half a schema.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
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


def _tune_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
