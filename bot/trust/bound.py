"""Finds the repo or the account that a name is bound to, and never a later holder of its id."""

from sqlalchemy import select

from bot.connection import Bot
from bot.forge.gitea.remember import bound_of, record_of
from bot.forge.records import AccountRecord, still_there
from bot.forge.values import Repo, User
from bot.store.accounts import Account
from bot.store.bindings import Binding
from bot.store.current import InForce
from policy_schema.model.agent_names import account_name


def repo_bound_to(bot: Bot, in_force: InForce, kind: str, name: str) -> Repo | None:
    with bot.store.begin() as session:
        bound = bound_of(session.get(Binding, (kind, name.lower())))
    repo = still_there(name, bound, bot.forge.repo_by_id)
    return repo if repo and repo.owner.lower() == in_force.office.org.lower() else None


def account_of(bot: Bot, in_force: InForce, agent: str) -> User | None:
    """None also if it has become a site admin, which nothing may act as."""
    login = account_name(in_force.office, agent).lower()
    with bot.store.begin() as session:
        row = session.scalar(select(Account).filter_by(login=login, agent=agent))
    user = recorded_user(bot, record_of(row)) if row else None
    return None if user is None or user.admin else user


def recorded_user(bot: Bot, record: AccountRecord) -> User | None:
    """The account that a record stands for, under any name. Does not touch the database."""
    return still_there(
        record.login, record.bound, lambda user_id: bot.forge.user_by_id(user_id, record.login)
    )
