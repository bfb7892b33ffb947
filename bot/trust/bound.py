"""Finds the repo or the account that a name is bound to, and never a later holder of its id."""

from bot.context import Bot
from bot.forge.records import still_there
from bot.forge.values import Repo, User
from bot.store import accounts, bindings
from bot.store.current import InForce
from policy_schema.model.agent_names import account_name


def repo_bound_to(bot: Bot, in_force: InForce, kind: str, name: str) -> Repo | None:
    with bot.store.begin() as session:
        bound = bindings.get(session, kind, name.lower())
    repo = still_there(name, bound, bot.forge.repo_by_id)
    return repo if repo and repo.owner.lower() == in_force.office.org.lower() else None


def account_of(bot: Bot, in_force: InForce, agent: str) -> User | None:
    """None also if it has become a site admin, which nothing may act as."""
    with bot.store.begin() as session:
        record = accounts.get(session, account_name(in_force.office, agent).lower())
    user = bot.identity.find(record) if record and record.agent == agent else None
    return None if user is None or user.admin else user
