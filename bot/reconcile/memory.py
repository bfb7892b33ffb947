"""Loads what the planner must remember, and records the ids that a survey found for new names."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from bot.forge.types import Repo, User
from bot.reconcile import tags
from bot.reconcile.identity import is_bound
from bot.reconcile.state import AccountRecord, Bound, Guard, Kept, Memory, Observed
from bot.reconcile.wanted import Wanted
from bot.store import ledger
from bot.store.tables import Account, Anchor, Binding, KeptRule, MaskedGrant, TaggedRepo


def recall(session: Session) -> Memory:
    accounts = session.execute(select(*(getattr(Account, name) for name in AccountRecord._fields)))
    bindings = session.execute(
        select(Binding.kind, Binding.name, *(getattr(Binding, name) for name in Bound._fields))
    )
    kept: dict[int, dict[str, Kept]] = {}
    for rule in session.scalars(select(KeptRule)):
        kept.setdefault(rule.repo_id, {})[rule.name] = Kept(
            frozenset(rule.allowlists), rule.made, rule.stand_ins, rule.created
        )
    return Memory(
        tuple(AccountRecord(*row) for row in accounts),
        {(kind, name): Bound(*bound) for kind, name, *bound in bindings},
        kept,
        {(row.repo_id, row.agent): row.level for row in session.scalars(select(MaskedGrant))},
        frozenset(session.scalars(select(TaggedRepo.repo_id))),
    )


def policy_repo(anchor: Anchor) -> Bound:
    return Bound(anchor.repo_id, None, anchor.created, anchor.existed_by)


def bound_of(row: Binding | None) -> Bound:
    return Bound(*(getattr(row, name) for name in Bound._fields)) if row else Bound()


def record_of(row: Account) -> AccountRecord:
    return AccountRecord(*(getattr(row, name) for name in AccountRecord._fields))


def agent_behind(session: Session, user: User) -> str | None:
    row = session.scalar(select(Account).filter_by(user_id=user.id))
    return row.agent if row and is_bound(user, row.login, record_of(row).bound) else None


def binding(kind: str, name: str, thing: User | Repo, nonce: str | None = None) -> Binding:
    return Binding(kind=kind, name=name, forge_id=thing.id, nonce=nonce, created=thing.created)


def free_id(session: Session, user: User, login: str) -> None:
    """Takes the account's id off any record but that of `login`."""
    row = session.scalar(select(Account).where(Account.user_id == user.id, Account.login != login))
    if row and agent_behind(session, user):
        session.delete(row)
    elif row:
        # Its account was lost in a restore. With a creation time, it adopts no other unasked.
        row.user_id, row.created = None, row.created or 0
    session.flush()


def bind_account(session: Session, record: AccountRecord, user: User) -> None:
    free_id(session, user, record.login)
    session.merge(Account(**record._replace(user_id=user.id, created=user.created)._asdict()))
    text = f"{record.login} is the account of {record.agent}"
    ledger.record(session, "account.bound", text, agent=record.agent, user_id=user.id)


def bind_new(session: Session, observed: Observed) -> None:
    known, bindings = set(observed.memory.accounts), observed.memory.bindings
    for seat in observed.seats:
        row = update(Account).filter_by(login=seat.record.login)
        if seat.user and seat.record._replace(user_id=seat.user.id) not in known:
            bind_account(session, seat.record, seat.user)
        elif seat.user and seat.record.created is None:
            session.execute(row.values(created=seat.user.created))
        if seat.post and seat.user and seat.record.locked and not seat.user.locked:
            # Otherwise the bot would take an admin's later lock for its own, and lift it.
            session.execute(row.values(locked=False))
    for site in observed.sites:
        kind = {"listed": "repo", "vault": "own"}.get(site.kind)
        bound = bindings.get((kind or "", site.name), Bound())
        if kind and site.repo and None in (bound.forge_id, bound.created):
            session.merge(binding(kind, site.name, site.repo, bound.nonce))
        if site.kind == "policy" and site.repo and session.get_one(Anchor, 1).created is None:
            session.execute(update(Anchor).values(created=site.repo.created))
        if site.repo and site.guard:
            _match_rules(session, site.repo.id, site.guard, observed.memory)
            ours = any(map(tags.is_ours, site.guard.tag_rules))
            if ours and site.repo.id not in observed.memory.tagged:
                session.merge(TaggedRepo(repo_id=site.repo.id))
    for login, user in {**observed.approvers, **observed.leads}.items():
        person = bindings.get(("person", login))
        if user and (person is None or (person.created is None and is_bound(user, login, person))):
            session.merge(binding("person", login, user))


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
