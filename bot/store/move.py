"""Copies the whole database into an empty one, of either kind, and checks the copy.

The copy is one transaction, read back before it commits, so a failure leaves the new database
empty. The old one is only read. Nothing else may have it open: a server that went on with it would
record suspensions and revocations that the new one never hears of.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from bot.errors import BotError
from bot.store.backends import backend_for
from bot.store.database import Store, reason
from bot.store.tables import SCHEMA

_BATCH = 200
# For a command that is about to end, and for connections that are closing.
_PATIENCE_SECONDS = 3
_OTHERS = sa.text(
    "SELECT count(*) FROM pg_stat_activity "
    "WHERE datname = current_database() AND pid <> pg_backend_pid() "
    "AND (application_name IN ('policybot', current_setting('application_name')) "
    "OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory'))"
)
_SEQUENCES = sa.table("sqlite_sequence", sa.column("name"), sa.column("seq"))
_NOT_EMPTY = "the new database is not empty (it has {}), and nothing was copied; name an empty one"


def move(source: Store, url: str) -> dict[str, int]:
    """Returns the number of rows in each table."""
    try:
        with closing(backend_for(url)) as backend:
            address = backend.engine.url
    except BotError as error:
        raise BotError(str(error).replace("POLICYBOT_DATABASE_URL", "the new address")) from None
    try:
        # Without the bot's settings and migrations, which would change someone else's database.
        with sa.create_engine(address, poolclass=sa.NullPool).connect() as untouched:
            _require_empty(untouched)
    except SQLAlchemyError as error:
        raise BotError(f"cannot open the new database: {reason(error)}") from None
    try:
        with (
            _alone_with(source) as old,
            closing(Store(url)) as target,
            target.begin(exclusive=True) as session,
        ):
            new = session.connection()
            _require_empty(new)
            counts = {table.name: _copy(table, old, new) for table in SCHEMA.sorted_tables}
            if not _is_alone(old):
                raise _InUseError
    except SQLAlchemyError as error:
        raise BotError(f"the copy failed; the old database is as it was: {reason(error)}") from None
    return counts


class _InUseError(BotError):
    def __init__(self) -> None:
        super().__init__(
            "the database is in use, and nothing was copied; stop every `policybot serve` and "
            "`policybot run`, and try again"
        )


def _require_empty(connection: sa.Connection) -> None:
    """The bot's own tables may be there, as an attempt that failed leaves them."""
    for name in sa.inspect(connection).get_table_names():
        if name in SCHEMA.tables:
            if connection.scalar(sa.select(1).select_from(sa.table(name)).limit(1)):
                raise BotError(_NOT_EMPTY.format(f"rows in {name}"))
        elif name != "alembic_version":
            raise BotError(_NOT_EMPTY.format(f"a table {name}"))


@contextmanager
def _alone_with(store: Store) -> Iterator[sa.Connection]:
    store.engine.dispose()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with store.engine.connect() as connection:
        try:
            while not _is_alone(connection):
                if time.monotonic() > deadline:
                    raise _InUseError
                time.sleep(0.1)
            if connection.dialect.name == "postgresql":
                # A writer that comes later waits, and is seen by the check at the end.
                names = ", ".join(SCHEMA.tables)
                connection.exec_driver_sql(f"LOCK TABLE {names} IN SHARE MODE")
            yield connection
        finally:
            # It must not go back to the pool with its lock.
            connection.invalidate()


def _is_alone(connection: sa.Connection) -> bool:
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_stat_clear_snapshot()))
        return not connection.scalar(_OTHERS)
    if not connection.connection.in_transaction:
        # In this mode the lock is refused while anyone has the file open, and then keeps all out.
        connection.exec_driver_sql("PRAGMA busy_timeout = 0")
        connection.exec_driver_sql("PRAGMA locking_mode = EXCLUSIVE")
        try:
            connection.exec_driver_sql("BEGIN EXCLUSIVE")
        except OperationalError as error:
            if "locked" not in reason(error):
                raise
            return False
    return True


def _copy(table: sa.Table, old: sa.Connection, new: sa.Connection) -> int:
    count = total = 0
    for rows in _batches(table, old):
        new.execute(table.insert(), [row._asdict() for row in rows])
        count, total = count + len(rows), total + _checksum(rows)
    if sum(map(_checksum, _batches(table, new))) != total:
        raise BotError(f"the copy of {table.name} differs from the original, and was undone")
    if (column := table.autoincrement_column) is not None:
        # Not only the highest id that is left: one that was deleted must not come again.
        last = max(old.scalar(sa.select(sa.func.max(column))) or 0, _last_id(table, old))
        if last:
            _set_last_id(table, new, last)
    return count


def _batches(table: sa.Table, connection: sa.Connection) -> Iterator[Sequence[sa.Row[Any]]]:
    # A step holds a whole policy.
    size = 1 if table.name == "steps" else _BATCH
    return connection.execute(table.select().execution_options(yield_per=size)).partitions()


def _checksum(rows: Sequence[sa.Row[Any]]) -> int:
    """A sum, because the two databases do not order text alike."""
    return sum(int.from_bytes(hashlib.sha256(ascii(tuple(row)).encode()).digest()) for row in rows)


def _last_id(table: sa.Table, connection: sa.Connection) -> int:
    if connection.dialect.name == "postgresql":
        return connection.scalar(sa.select(sa.func.pg_sequence_last_value(_sequence(table)))) or 0
    return connection.scalar(sa.select(_SEQUENCES.c.seq).filter_by(name=table.name)) or 0


def _set_last_id(table: sa.Table, connection: sa.Connection, last: int) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.setval(_sequence(table), last)))
    elif table.dialect_options["sqlite"]["autoincrement"]:
        connection.execute(_SEQUENCES.delete().filter_by(name=table.name))
        connection.execute(_SEQUENCES.insert().values(name=table.name, seq=last))


def _sequence(table: sa.Table) -> sa.ColumnElement[Any]:
    return sa.func.pg_get_serial_sequence(table.name, "id")
