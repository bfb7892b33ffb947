"""The repos and the account that a call works on."""

from bot.forge.types import Repo
from bot.office.operation import Call, conflict
from bot.service.bound import account_of, repo_bound_to


def bound_repo(call: Call, kind: str, name: str) -> Repo | None:
    return repo_bound_to(call.bot, call.now, kind, name)


def own_login(call: Call) -> str:
    """The calling agent's login on the forge."""
    user = account_of(call.bot, call.now, call.caller.name)
    if user is None:
        raise conflict("Your forge account is not set up yet. Try again shortly, or tell a lead.")
    return user.login
