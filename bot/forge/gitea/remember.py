"""Loads what the planner must remember, and records the ids that a survey found for new names."""

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from bot.forge.gitea.planner import tags
from bot.forge.gitea.planner.state import Observed, RepoProtection
from bot.forge.records import AccountRecord, Bound, RuleRecord, StoredRecords, is_bound
from bot.forge.values import Repo, User
from bot.forge.wanted import Wanted
from bot.store import ledger
from bot.store.accounts import Account
from bot.store.bindings import Binding
from bot.store.rules import ManagedRule, MaskedGrant, TaggedRepo
from bot.store.steps import PolicyRepo


def recall(session: Session) -> StoredRecords:
    accounts = session.execute(select(*(getattr(Account, name) for name in AccountRecord._fields)))
    bindings = session.execute(
        select(Binding.kind, Binding.name, *(getattr(Binding, name) for name in Bound._fields))
    )
    record: dict[int, dict[str, RuleRecord]] = {}
    for rule in session.scalars(select(ManagedRule)):
        record.setdefault(rule.repo_id, {})[rule.name] = RuleRecord(
            frozenset(rule.allowlists), rule.made, rule.stand_ins, rule.created
        )
    return StoredRecords(
        tuple(AccountRecord(*row) for row in accounts),
        {(kind, name): Bound(*bound) for kind, name, *bound in bindings},
        record,
        {(row.repo_id, row.agent): row.level for row in session.scalars(select(MaskedGrant))},
        frozenset(session.scalars(select(TaggedRepo.repo_id))),
    )


def policy_repo(policy_repo: PolicyRepo) -> Bound:
    return Bound(policy_repo.repo_id, None, policy_repo.created, policy_repo.existed_by)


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
    known, bindings = set(observed.stored.accounts), observed.stored.bindings
    for account in observed.accounts:
        row = update(Account).filter_by(login=account.record.login)
        if account.user and account.record._replace(user_id=account.user.id) not in known:
            bind_account(session, account.record, account.user)
        elif account.user and account.record.created is None:
            session.execute(row.values(created=account.user.created))
        if account.access and account.user and account.record.locked and not account.user.locked:
            # Otherwise the bot would take an admin's later lock for its own, and lift it.
            session.execute(row.values(locked=False))
    for state in observed.repos:
        kind = {"listed": "repo", "vault": "own"}.get(state.kind)
        bound = bindings.get((kind or "", state.name), Bound())
        if kind and state.repo and None in (bound.forge_id, bound.created):
            session.merge(binding(kind, state.name, state.repo, bound.nonce))
        if state.kind == "policy" and state.repo and session.get_one(PolicyRepo, 1).created is None:
            session.execute(update(PolicyRepo).values(created=state.repo.created))
        if state.repo and state.protection:
            _match_rules(session, state.repo.id, state.protection, observed.stored)
            ours = any(map(tags.is_ours, state.protection.tag_rules))
            if ours and state.repo.id not in observed.stored.tagged:
                session.merge(TaggedRepo(repo_id=state.repo.id))
    for login, user in {**observed.approvers, **observed.leads}.items():
        person = bindings.get(("person", login))
        if user and (person is None or (person.created is None and is_bound(user, login, person))):
            session.merge(binding("person", login, user))


def _match_rules(
    session: Session, repo_id: int, protection: RepoProtection, stored: StoredRecords
) -> None:
    created = {rule.name: rule.created for rule in protection.rules}
    for name, record in stored.rules.get(repo_id, {}).items():
        row = {"repo_id": repo_id, "name": name}
        if record.outlived(name, protection.rules):
            session.execute(delete(ManagedRule).filter_by(**row))
        elif record.created is None and name in created:
            session.execute(update(ManagedRule).filter_by(**row).values(created=created[name]))


def forget_old(session: Session, wanted: Wanted, observed: Observed) -> None:
    """After a pass without failures: names that left the policy are forgotten."""
    office = wanted.office
    listed = {name.lower() for name in office.repos}
    gone = [s.name for s in observed.repos if s.kind == "listed" and s.name not in listed]
    session.execute(delete(Binding).where(Binding.kind == "repo", Binding.name.in_(gone)))
    people = [login.lower() for login in (*office.approvers, *office.leads)]
    session.execute(delete(Binding).where(Binding.kind == "person", Binding.name.not_in(people)))
    if observed.scope.everything:
        # An account no longer adopted has been cleared and locked, and is its owners' again.
        adopted = [login.lower() for login in office.adopt.values()]
        session.execute(
            delete(Account).where(Account.nonce.is_(None), Account.login.not_in(adopted))
        )
