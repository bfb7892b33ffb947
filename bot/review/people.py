"""Who is behind a pull request or a review, by the bot's own records of the forge's ids."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bot.context import Bot
from bot.forge.records import is_bound
from bot.forge.values import Pull, Review, User
from bot.review.verdict import Proposer
from bot.store import accounts, bindings, proposals
from policy_schema import Office


def proposer_of(bot: Bot, pull: Pull) -> Proposer:
    """Never decided by what a pull request says of itself."""
    with bot.store.begin() as session:
        if agent := accounts.agent_behind(session, pull.author):
            return Proposer(agent, True, pull.title)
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
    """A role stays with its account through a rename, and not with a login that changes hands."""
    with bot.store.begin() as session:
        people = bindings.of_kind(session, "person")
    bound = {name: is_bound(user, name, person) for name, person in people.items()}
    own, listed = user.login.lower(), set(map(str.lower, logins))
    if own in listed and bound.get(own, True):
        return own
    return min((login for login in listed if bound.get(login)), default=None)


def by_approvers(bot: Bot, office: Office, reviews: Iterable[Review]) -> list[Review]:
    """Each under the login by which office.yaml knows its reviewer."""
    return [
        replace(review, reviewer=replace(review.reviewer, login=login))
        for review in reviews
        if (login := listed_as(bot, office.approvers, review.reviewer))
    ]
