"""Loads what the planner must remember, and records the ids that a survey found for new names."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from bot.reconcile.state import AccountRecord, Bound, Guard, Kept, Memory, Observed
from bot.reconcile.wanted import Wanted
from bot.store import ledger
from bot.store.tables import Account, Binding, KeptRule, MaskedGrant


def recall(session: Session) -> Memory:
    accounts = session.execute(select(*(getattr(Account, name) for name in AccountRecord._fields)))
    bindings = session.execute(select(Binding.kind, Binding.name, Binding.forge_id, Binding.nonce))
    kept: dict[int, dict[str, Kept]] = {}
    for rule in session.scalars(select(KeptRule)):
        kept.setdefault(rule.repo_id, {})[rule.name] = Kept(
            frozenset(rule.allowlists), rule.made, rule.stand_ins, rule.created
        )
    return Memory(
        tuple(AccountRecord(*row) for row in accounts),
        {(kind, name): Bound(forge_id, nonce) for kind, name, forge_id, nonce in bindings},
        kept,
        {(row.repo_id, row.agent): row.level for row in session.scalars(select(MaskedGrant))},
    )


def bind_account(session: Session, record: AccountRecord, user_id: int) -> None:
    session.execute(
        delete(Account).where(Account.user_id == user_id, Account.login != record.login)
    )
    session.merge(Account(**record._replace(user_id=user_id)._asdict()))
    text = f"{record.login} is the account of {record.agent}"
    ledger.record(session, "account.bound", text, agent=record.agent, user_id=user_id)


def bind_new(session: Session, observed: Observed) -> None:
    known, bindings = set(observed.memory.accounts), observed.memory.bindings
    for seat in observed.seats:
        if seat.user and seat.record._replace(user_id=seat.user.id) not in known:
            bind_account(session, seat.record, seat.user.id)
        if seat.post and seat.user and seat.record.locked and not seat.user.locked:
            # Otherwise the bot would take an admin's later lock for its own, and lift it.
            session.execute(update(Account).filter_by(login=seat.record.login).values(locked=False))
    for site in observed.sites:
        kind = {"listed": "repo", "vault": "own"}.get(site.kind)
        bound = bindings.get((kind or "", site.name), Bound())
        if kind and site.repo and bound.forge_id is None:
            session.merge(
                Binding(kind=kind, name=site.name, forge_id=site.repo.id, nonce=bound.nonce)
            )
        if site.repo and site.guard:
            _match_rules(session, site.repo.id, site.guard, observed.memory)
    for login, user in {**observed.approvers, **observed.leads}.items():
        if user and ("person", login) not in bindings:
            session.merge(Binding(kind="person", name=login, forge_id=user.id))


def _match_rules(session: Session, repo_id: int, guard: Guard, memory: Memory) -> None:
    created = {rule.name: rule.created for rule in guard.rules}
    for name, kept in memory.kept.get(repo_id, {}).items():
        row = {"repo_id": repo_id, "name": name}
        if kept.outlived(name, guard.rules):
            session.execute(delete(KeptRule).filter_by(**row))
        elif kept.created is None and name in created:
            session.execute(update(KeptRule).filter_by(**row).values(created=created[name]))


def forget_old(session: Session, wanted: Wanted, observed: Observed) -> None:
    """After a pass without failures: names that left the policy are forgotten."""
    office = wanted.office
    listed = {name.lower() for name in office.repos}
    gone = [s.name for s in observed.sites if s.kind == "listed" and s.name not in listed]
    session.execute(delete(Binding).where(Binding.kind == "repo", Binding.name.in_(gone)))
    people = [login.lower() for login in (*office.approvers, *office.leads)]
    session.execute(delete(Binding).where(Binding.kind == "person", Binding.name.not_in(people)))
    if observed.scope.everything:
        # An account no longer adopted has been cleared and locked, and is its owners' again.
        adopted = [login.lower() for login in office.adopt.values()]
        session.execute(
            delete(Account).where(Account.nonce.is_(None), Account.login.not_in(adopted))
        )
