"""Judges a pull request by the policy in force. The same code runs before and after the merge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import select

from bot.connection import Bot
from bot.forge.gitea.remember import agent_behind, bound_of
from bot.forge.records import is_bound
from bot.forge.values import Pull, Review, Status, User
from bot.review import approvals
from bot.review.verdict import Approvals, Proposer, Verdict
from bot.review.waited import self_proposed
from bot.store.bindings import Binding
from bot.store.current import InForce, powers_of
from bot.store.proposals import Proposal
from bot.store.requests import ApprovalRequest
from policy_schema import Office, Power, Reading
from policy_schema.catalog.powers import has
from policy_schema.diff.effect import Assessment, assess
from policy_schema.model.layout import slug_of
from policy_schema.model.policy import Windows
from policy_schema.model.problems import listing


def examine(
    bot: Bot, in_force: InForce, pull: Pull, tree: str, statuses: Sequence[Status]
) -> Verdict:
    """`tree` is the merge result, and `statuses` are the bot's own for this pull request."""
    verdict = blank(bot, in_force, pull)
    proposer = verdict.proposer
    agent = proposer.name if proposer.is_agent else None
    merged = bot.mirror.read(tree, in_force.office)
    windows = _windows_at(bot, pull.merged_at) if pull.merged_at else in_force.windows
    assessing = partial(
        assess, in_force.policy, main_reading(bot, in_force), merged, agent, windows=windows
    )
    assessment = assessing()
    if assessment.approves_waiting and (own := self_proposed(bot, in_force, assessment.target)):
        assessment = assessing(self_proposed=own)
    paths = bot.mirror.changed_paths(bot.mirror.commit(in_force.commit).tree, tree)
    refusals = list(_as_proposal(in_force, agent, paths)) if agent else []
    refusals += misplaced(assessment.target.office, bot.settings.repo, in_force.office)
    refusals += _unknown_approvers(bot, in_force.office, assessment.target.office)
    verdict = replace(verdict, assessment=assessment, refusals=tuple(refusals), paths=paths)
    if not verdict.valid:
        return verdict
    hashed = assessment.effect, pull.number, in_force.policy_repo.salt
    digest, digests = approvals.digest_of(*hashed), approvals.digests_of(*hashed)
    counted = _approvals(bot, in_force, pull, assessment, statuses, digests)
    return replace(verdict, digest=digest, digests=digests, approvals=counted)


def blank(bot: Bot, in_force: InForce, pull: Pull, *refusals: str) -> Verdict:
    files = pull.url.rsplit("/", 2)[0] + "/src/commit"
    return Verdict(
        number=pull.number,
        head=pull.head,
        proposer=proposer_of(bot, pull),
        in_force=in_force.policy,
        assessment=None,
        refusals=refusals,
        head_url=f"{files}/{pull.head}",
        main_url=f"{pull.url.rsplit('/', 2)[0]}/src/branch/{in_force.policy_repo.branch}",
    )


def main_reading(bot: Bot, in_force: InForce) -> Reading:
    if not bot.mirror.has(in_force.commit):
        # Force-pushed away, and the mirror lost since.
        return Reading(in_force.office, in_force.policy.agents, {}, ())
    return bot.mirror.read(bot.mirror.commit(in_force.commit).tree, in_force.office)


def proposer_of(bot: Bot, pull: Pull) -> Proposer:
    """Decided by the bot's own records, never by what a pull request says of itself."""
    with bot.store.begin() as session:
        if agent := agent_behind(session, pull.author):
            return Proposer(agent, True, pull.title)
        numbered = select(Proposal).where(Proposal.number == pull.number)
        proposal = session.get(Proposal, pull.head_branch) or session.scalar(numbered)
    # A restored forge hands a number out again, to anyone's pull request.
    if proposal and (pull.author.id == bot.forge.me.id or _opened_as(proposal, pull)):
        return Proposer(proposal.proposer, True, proposal.reason)
    return Proposer(pull.author.login, False, pull.title)


def _opened_as(proposal: Proposal, pull: Pull) -> bool:
    """It holds also if the bot has had another account since."""
    return (proposal.number, proposal.branch) == (pull.number, pull.head_branch)


def is_among(bot: Bot, logins: Sequence[str], user: User) -> bool:
    return _listed_as(bot, logins, user) is not None


def _listed_as(bot: Bot, logins: Sequence[str], user: User) -> str | None:
    """A role stays with its account through a rename, and not with a login that changes hands."""
    with bot.store.begin() as session:
        people = session.scalars(select(Binding).filter_by(kind="person"))
        bound = {person.name: is_bound(user, person.name, bound_of(person)) for person in people}
    own, listed = user.login.lower(), _lowered(logins)
    if own in listed and bound.get(own, True):
        return own
    return min((login for login in listed if bound.get(login)), default=None)


def misplaced(office: Office, repo: str, was: Office | None = None) -> list[str]:
    named = f"{office.org}/{office.policy_repo}"
    if named.lower() == repo.lower() or (was and named == f"{was.org}/{was.policy_repo}"):
        return []
    return [
        f"office.yaml says that the policy repo is {named}, but it is {repo}. "
        "Correct `org` or `policy_repo`."
    ]


def _as_proposal(in_force: InForce, agent: str, paths: frozenset[str]) -> Iterator[str]:
    if not has(in_force.powers(agent), "hr.propose"):
        yield f"The agent {agent} does not hold hr.propose. Ask a human to propose this."
    if others := sorted(path for path in paths if slug_of(path) is None):
        yield (
            f"An agent's proposal may change only personnel files, and this one changes "
            f"{listing(others, most=5)}. Take those changes out."
        )


def _unknown_approvers(bot: Bot, was: Office, office: Office) -> Iterator[str]:
    for login in sorted(_lowered(office.approvers) - _lowered(was.approvers)):
        if bot.forge.user(login) is None:
            yield f"The new approver {login} has no account on the forge. Correct the login."


def _approvals(
    bot: Bot,
    in_force: InForce,
    pull: Pull,
    assessment: Assessment,
    statuses: Sequence[Status],
    digests: frozenset[str],
) -> Approvals:
    wanted, widens = (
        approvals.required(in_force.office, assessment.effect),
        assessment.effect.widens,
    )
    if pull.merged_at and not wanted and not widens:
        # No review could stop it, and a revocation is waiting.
        return Approvals()
    repo = bot.settings.repo
    reviews = [
        review
        for review in approvers_reviews(bot, in_force.office, pull.number)
        if pull.merged_at is None or review.at <= pull.merged_at
    ]
    author = _listed_as(bot, in_force.office.approvers, pull.author) or pull.author.login
    return approvals.count(
        replace(pull, author=replace(pull.author, login=author)),
        wanted,
        _lowered(in_force.office.approvers),
        _lowered(assessment.target.office.approvers),
        reviews,
        statuses,
        digests,
        bot.forge.retargeted_at(repo, pull.number) if reviews else None,
        widens=widens,
    )


def approvers_reviews(bot: Bot, office: Office, number: int) -> list[Review]:
    """Each under the login by which office.yaml knows its reviewer."""
    return [
        replace(review, reviewer=replace(review.reviewer, login=login))
        for review in bot.forge.reviews(bot.settings.repo, number)
        if (login := _listed_as(bot, office.approvers, review.reviewer))
    ]


def _windows_at(bot: Bot, moment: datetime) -> Windows:
    """A merge is rated as things stood when it was made, however much later it is judged."""
    windows: dict[str, frozenset[Power]] = {}
    then = (ApprovalRequest.decided_at <= moment) & (ApprovalRequest.ends_at > moment)
    with bot.store.begin() as session:
        for window in session.scalars(select(ApprovalRequest).where(then)):
            windows[window.agent] = windows.get(window.agent, frozenset()) | powers_of(window)
    return windows


def _lowered(logins: Sequence[str]) -> set[str]:
    return {login.lower() for login in logins}
