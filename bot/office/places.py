"""The repos, the account and the powers that a call works with."""

from bot.forge.values import Repo, User
from bot.office.operation import Call, conflict, denied
from bot.trust.bound import account_of, repo_bound_to


def bound_repo(call: Call, kind: str, name: str) -> Repo | None:
    return repo_bound_to(call.bot, call.in_force, kind, name)


def confirm_held(call: Call, capability: str) -> None:
    """For after a wait on a lock, in which the calling agent may have been stopped."""
    agent = call.caller.name
    if not any(power.capability == capability for power in call.bot.in_force().powers(agent)):
        raise denied(f"You lost {capability} while this call waited.", capability)


def own_account(call: Call) -> User:
    """The calling agent's account on the forge."""
    user = account_of(call.bot, call.in_force, call.caller.name)
    if user is None:
        raise conflict("Your forge account is not set up yet. Try again shortly, or tell a lead.")
    return user
