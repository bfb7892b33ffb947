"""The machine account, which all agents share. It is a binding, held by id and creation time."""

from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from bot.forge.records import FORMER_MACHINE, MACHINE, is_bound, is_machine
from bot.forge.values import User
from bot.store import bindings, ledger
from bot.store.accounts import Account, agent_behind
from bot.store.bindings import Binding


def login(session: Session) -> str | None:
    """What it was last called. None if no account is on record."""
    return next(iter(bindings.of_kind(session, MACHINE)), None)


def is_or_was(session: Session, user: User) -> bool:
    return is_machine(user, bindings.every(session, forge_id=user.id))


def keep(session: Session, user: User) -> None:
    """Puts it on record under its present name. Any other becomes a former one."""
    name, known = user.login.lower(), False
    for old, bound in bindings.of_kind(session, MACHINE).items():
        known = is_bound(user, old, bound)
        if known and old == name:
            return
        if known:
            bindings.forget(session, MACHINE, [old])
        else:
            bindings.forget(session, FORMER_MACHINE, [old])
            former = update(Binding).filter_by(kind=MACHINE, name=old).values(kind=FORMER_MACHINE)
            session.execute(former)
    bindings.bind(session, MACHINE, name, user)
    if agent_behind(session, user):
        # What it does from now on is no longer that one agent's doing.
        session.execute(delete(Account).filter_by(user_id=user.id))
    if not known:
        text = f"{user.login} is the machine account of all agents"
        ledger.record(session, "account.bound", text, agent=None, user_id=user.id)
