"""Locks an agent's accounts, which stops every token and push at once.

It needs the forge alone. The database is told if it can be, and never waited for.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from bot.context import Bot
from bot.errors import BotError
from bot.forge.errors import UnreachableError
from bot.forge.plans import Finding, Lock
from bot.forge.records import AccountRecord
from bot.forge.values import User
from bot.reconcile import failures
from bot.reconcile.failures import ACCOUNT, FailedRevocation
from bot.store import Session, accounts, ledger
from bot.store.database import FAILURES

# How long a lock on the forge waits for the database, or for another thread that is making it.
PATIENCE = 1.0


@dataclass
class Locking:
    # The accounts that the forge showed locked, by the login on record, and the writes it took.
    seen: list[str] = field(default_factory=list)
    done: list[Lock] = field(default_factory=list)
    # By the login on record.
    failures: dict[str, Finding] = field(default_factory=dict)
    # The logins left alone because they are humans' by now.
    spared: list[str] = field(default_factory=list)
    unreachable: bool = False


def lock_accounts(
    bot: Bot,
    records: Iterable[AccountRecord],
    is_human: Callable[[User], bool],
    *,
    on_record: bool = True,
) -> Locking:
    """Without `on_record` the database is not touched."""
    result = Locking()
    for record in records:
        action = Lock(agent=record.agent, login=record.login, record=record)
        with ExitStack() as stack:
            if on_record:
                stack.enter_context(bot.store.impatient(PATIENCE))
                stack.enter_context(in_turn(bot, f"lock-{record.agent}", PATIENCE))
            try:
                _lock(bot, record, is_human, on_record, result)
            except BotError as error:
                result.failures[record.login] = action.failure(str(error))
                result.unreachable |= isinstance(error, UnreachableError)
    if on_record:
        failed = result.failures.values()
        failures.record(bot, [FailedRevocation(str(f.agent), ACCOUNT, f.text) for f in failed])
    return result


def remember(session: Session, action: Lock) -> None:
    accounts.change(session, action.record.login, locked=True)
    ledger.record(session, action.kind, action.text, agent=action.agent, repo=None)


@contextmanager
def in_turn(bot: Bot, name: str, patience: float) -> Iterator[None]:
    """Keeps two threads from making the same writes. Twice is better than late, so it gives up."""
    with ExitStack() as stack:
        with suppress(*FAILURES), bot.store.impatient(PATIENCE):
            stack.enter_context(bot.store.lock(name, patience, fence=False))
        yield


def _lock(
    bot: Bot,
    record: AccountRecord,
    is_human: Callable[[User], bool],
    on_record: bool,
    result: Locking,
) -> None:
    user = bot.identity.find(record)
    if user is None:
        return
    if not user.locked:
        if is_human(user):
            result.spared.append(user.login)
            return
        if on_record:
            # Before the write, or a crash would leave a lock that passes for an admin's.
            with suppress(*FAILURES), bot.store.begin() as session:
                accounts.change(session, record.login, locked=True)
        bot.identity.lock(user)
        result.done.append(Lock(agent=record.agent, login=user.login, record=record))
        if on_record:
            with suppress(*FAILURES), bot.store.begin() as session:
                remember(session, result.done[-1])
    result.seen.append(record.login)
