"""Finds a repo or an agent's account by the id that the bot holds for it."""

from sqlalchemy import select

from bot.connection import Bot
from bot.forge.types import Repo, User
from bot.reconcile.state import AccountRecord
from bot.store.in_force import InForce
from bot.store.tables import Account, Binding
from policy_schema.layout import account_name


def repo_bound_to(bot: Bot, now: InForce, kind: str, name: str) -> Repo | None:
    with bot.store.begin() as session:
        binding = session.get(Binding, (kind, name.lower()))
    repo = bot.forge.repo_by_id(binding.forge_id) if binding and binding.forge_id else None
    return repo if repo and repo.owner.lower() == now.office.org.lower() else None


def account_of(bot: Bot, now: InForce, agent: str) -> User | None:
    """None also if it has become a site admin, which nothing may act as."""
    login = account_name(now.office, agent).lower()
    with bot.store.begin() as session:
        user_id = session.scalar(select(Account.user_id).filter_by(login=login, agent=agent))
    user = bot.forge.user_by_id(user_id) if user_id else None
    return None if user is None or user.admin else user


def recorded_user(bot: Bot, record: AccountRecord) -> User | None:
    """The account that a record stands for, under any name. Does not touch the database."""
    return bot.forge.user_by_id(record.user_id, record.login) if record.user_id else None
