"""Which pull requests are an agent's, and which of their words it may replace."""

from bot.forge.collaboration import Collaboration, PullWithText
from bot.forge.errors import ForgeError
from bot.forge.values import User
from bot.office import signing
from bot.office.granted import GrantedRepo
from bot.office.operation import conflict
from bot.store import accounts, pulls
from policy_schema.model.problems import listing


def open_from(place: GrantedRepo, forge: Collaboration, head: str) -> list[PullWithText]:
    """Also those from before the office moved between own accounts and a shared one."""
    found = forge.pulls_from(place.path, head, place.account)
    for account in _earlier_accounts(place, head):
        try:
            found += forge.pulls_from(place.path, head, account)
        except ForgeError as error:
            if error.status not in (400, 404):  # The forge has no such account any more.
                raise
    written = place.authorship_of_pulls(found)
    return [pull for pull in found if written[pull.number].agent == place.agent]


def _earlier_accounts(place: GrantedRepo, head: str) -> list[User]:
    with place.call.bot.store.begin() as session:
        used = pulls.accounts_used(session, place.agent, head)
        own = accounts.every(session, agent=place.agent)
    used += [User(each.user_id, each.login) for each in own if each.user_id]
    return list({user.id: user for user in used if user.id != place.account.id}.values())


def require_unedited(place: GrantedRepo, pull: PullWithText, parts: list[str]) -> None:
    """`parts` are those of "title" and "body" that are to be replaced."""
    with place.call.bot.store.begin() as session:
        record = pulls.records(session, place.repo, [pull])[pull.number]
        is_own_account = accounts.agent_behind(session, pull.author) == place.agent
    edited = [part for part in parts if record.is_edited(part, getattr(pull, part))]
    unrecorded = "body" in parts and "body" not in record.digests
    if unrecorded and not is_own_account and not signing.is_all_quoted(pull.body):
        edited.append("body")
    if edited:
        names = listing([f"`{part}`" for part in edited])
        raise conflict(
            f"Someone has edited the {listing(edited)} of {place.name}#{pull.number}, and this "
            f"would erase their words. Nothing was changed. Call again without {names}, and say "
            "what is new in `comment`."
        )
