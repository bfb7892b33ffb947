"""The database connection, its migrations, and locks that hold across processes."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import event
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session, sessionmaker

from bot.errors import BotError
from bot.store import ledger
from bot.store.backends import backend_for

MIGRATIONS = Path(__file__).parent / "migrations"


class Store:
    def __init__(self, url: str) -> None:
        self._backend = backend_for(url)
        self.engine, self.file = self._backend.engine, self._backend.file
        self._sessions = sessionmaker(self.engine, expire_on_commit=False)
        event.listen(self._sessions, "before_commit", self._append_events)
        self._migrate()

    def begin(self) -> AbstractContextManager[Session]:
        """One transaction. Rows stay readable after it."""
        return self._sessions.begin()

    def lock(self, name: str, patience: float = -1) -> AbstractContextManager[None]:
        """Excludes other threads, processes and replicas. Raises BusyError after `patience`."""
        return self._backend.lock(name, patience)

    def _append_events(self, session: Session) -> None:
        if events := session.info.pop(ledger.PENDING, None):
            # Last of all, so that nobody waits for a row while holding up the ledger.
            session.flush()
            self._backend.queue_for_ledger(session)
            session.add_all(events)

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        try:
            with self.lock("migrate"), self.engine.begin() as connection:
                self._backend.begin_schema_change(connection)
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
