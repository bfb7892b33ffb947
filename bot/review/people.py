"""Who is behind a pull request or a review, by the bot's own records of the forge's ids."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

from bot.context import Bot
from bot.forge.records import is_bound, owners_of, still_there
from bot.forge.values import Pull, Review, User
from bot.review.verdict import Proposer
from bot.store import accounts, bindings, machine_account, proposals


def proposer_of(bot: Bot, pull: Pull) -> Proposer:
    """Decided by the bot's records, and never by what a pull request says of itself."""
    with bot.store.begin() as session:
        if agent := accounts.agent_behind(session, pull.author):
            return Proposer(agent, True, pull.title)
        if machine_account.is_or_was(session, pull.author):
            return Proposer(pull.author.login, True, pull.title)
        proposal = proposals.on_branch(session, pull.head_branch)
        proposal = proposal or proposals.numbered(session, pull.number)
    # A restored forge hands a number out again, to anyone's pull request. Number and branch
    # together hold also if the bot has had another account since.
    if proposal and (
        pull.author.id == bot.forge.me.id
        or (proposal.number, proposal.branch) == (pull.number, pull.head_branch)
    ):
        return Proposer(proposal.proposer, True, proposal.reason)
    return Proposer(pull.author.login, False, pull.title)


def is_among(bot: Bot, logins: Sequence[str], user: User) -> bool:
    return listed_as(bot, logins, user) is not None


def listed_as(bot: Bot, logins: Sequence[str], user: User) -> str | None:
    listed = set(map(str.lower, logins))
    return next((login for login in logins_of(bot, user) if login in listed), None)


def logins_of(bot: Bot, user: User) -> list[str]:
    """The logins by which office.yaml may name this account.

    A renamed account keeps its old login here, and whoever takes that login over does not get it.
    """
    with bot.store.begin() as session:
        if machine_account.is_or_was(session, user):
            return []
        people = bindings.of_kind(session, "person")
    own = user.login.lower()
    bound = [name for name, person in people.items() if is_bound(user, name, person)]
    return sorted(bound + [own] * (own not in people), key=lambda name: (name != own, name))


def account_of_login(bot: Bot, login: str) -> User | None:
    """The account that a login in office.yaml stands for."""
    with bot.store.begin() as session:
        bound = bindings.get(session, "person", login)
    if bound.forge_id is None:
        return bot.forge.user(login)
    return still_there(login, bound, lambda user_id: bot.forge.user_by_id(user_id, login))


def able_account(bot: Bot, login: str) -> User | None:
    """The account that a login stands for, if it could give a review that counts."""
    user = account_of_login(bot, login)
    return user if user and may_sign_in(bot, user) else None


def may_sign_in(bot: Bot, user: User, *, to_stop: bool = False) -> bool:
    """Whether the account is neither locked nor deactivated, as far as the bot can see.

    A bot that is no site admin cannot see a lock, and sees a deactivation only through the
    account's access to the policy repo. So an approver or an owner who has lost that access is
    trusted only `to_stop` things, until a pass has given it back.
    """
    admitted = user.state_hidden and not to_stop and _is_admitted(bot, user)
    return bot.forge.may_sign_in(bot.settings.repo, user, admitted=admitted)


def _is_admitted(bot: Bot, user: User) -> bool:
    """Whether this approver or owner has ever been given access to the policy repo.

    The pass that gives it also binds their login, so the binding is the record of it.
    """
    office = bot.in_force().office
    named = owners_of(office).union(map(str.lower, office.approvers))
    with bot.store.begin() as session:
        people = bindings.of_kind(session, "person")
    return any(is_bound(user, login, people[login]) for login in named & people.keys())


def by_any_of(bot: Bot, logins: Sequence[str], reviews: Iterable[Review]) -> list[Review]:
    """Each under the login by which office.yaml knows its reviewer."""
    able = cache(partial(may_sign_in, bot))
    return [
        replace(
            review, reviewer=replace(review.reviewer, login=login, active=able(review.reviewer))
        )
        for review in reviews
        if (login := listed_as(bot, logins, review.reviewer))
    ]
