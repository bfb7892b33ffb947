"""Finds the repos and accounts that tools work on, by the ids that the bot holds for them."""

from sqlalchemy import select

from bot.forge.types import Repo
from bot.office.operation import Call, conflict
from bot.store.tables import Account, Binding
from policy_schema.layout import account_name


def bound_repo(call: Call, kind: str, name: str) -> Repo | None:
    with call.bot.store.begin() as session:
        binding = session.get(Binding, (kind, name.lower()))
    repo = call.bot.forge.repo_by_id(binding.forge_id) if binding and binding.forge_id else None
    return repo if repo and repo.owner.lower() == call.now.office.org.lower() else None


def own_login(call: Call) -> str:
    """The calling agent's login on the forge."""
    agent = call.caller.name
    login = account_name(call.now.office, agent).lower()
    with call.bot.store.begin() as session:
        user_id = session.scalar(select(Account.user_id).filter_by(login=login, agent=agent))
    user = call.bot.forge.user_by_id(user_id) if user_id else None
    if user is None or user.admin:
        raise conflict("Your forge account is not set up yet. Try again shortly, or tell a lead.")
    return user.login
