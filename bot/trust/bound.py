"""Finds the repo or the account that a name is bound to, and never a later holder of its id."""

from bot.context import Bot
from bot.forge.records import still_there
from bot.forge.values import Repo, User
from bot.store import bindings
from bot.store.current import InForce


def repo_bound_to(bot: Bot, in_force: InForce, kind: str, name: str) -> Repo | None:
    with bot.store.begin() as session:
        bound = bindings.get(session, kind, name.lower())
    repo = still_there(name, bound, bot.forge.repo_by_id)
    return repo if repo and repo.owner.lower() == in_force.office.org.lower() else None


def account_of(bot: Bot, in_force: InForce, agent: str) -> User | None:
    return bot.identity.account_of(in_force.office, agent)
