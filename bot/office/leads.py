"""A token outlasts its holder's account, so the forge is asked before it gives any access."""

from bot.forge.records import still_there
from bot.forge.values import User
from bot.office.operation import Call, denied
from bot.office.tokens import DECIDE
from bot.store import bindings


def may_sign_in(user: User) -> bool:
    return user.active and not user.locked


def confirm_lead(call: Call, capability: str = DECIDE) -> None:
    """Someone who is signed in at the desk has been asked about already."""
    bot, login, minted = call.bot, call.caller.name, call.caller.minted
    if minted is None:
        return
    with bot.store.begin() as session:
        bound = bindings.get(session, "person", login)
    if bound.forge_id is None:
        user = bot.forge.user(login)
    else:
        user = still_there(login, bound, lambda user_id: bot.forge.user_by_id(user_id, login))
    if user is None:
        fault = f"The account that {login} led with is gone from the forge. Ask another lead."
    elif not may_sign_in(user):
        fault = f"The account of {login} is locked or deactivated on the forge. Ask another lead."
    elif user.created and user.created > minted.timestamp():
        fault = f"This token is older than the account of {login}. Ask an operator for a new one."
    else:
        return
    raise denied(fault, capability)
