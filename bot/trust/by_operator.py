"""`trust`: an operator approves what waits on main, and binds names to what the forge has now."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from sqlalchemy import delete, select

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.gitea import remember
from bot.forge.gitea.planner import allowlists
from bot.forge.records import (
    AccountRecord,
    Bound,
    StoredRecords,
    is_bound,
    is_human,
    nonce_of,
    still_there,
)
from bot.forge.values import Repo, User
from bot.forge.wanted import EVERYTHING
from bot.reconcile import ended_runs
from bot.reconcile.passes import survey
from bot.review.waited import brought, self_proposed
from bot.setup.init import new_policy_repo
from bot.store import ledger
from bot.store.accounts import Account
from bot.store.chores import Chore
from bot.store.columns import Table
from bot.store.current import InForce, NotTrustedError
from bot.store.rules import ManagedRule
from bot.store.steps import Step
from bot.store.suspensions import Suspension
from bot.trust import judging, recording
from bot.trust.checking import checked
from bot.trust.judging import is_policy_repo
from policy_schema import Policy
from policy_schema.diff import Diff, diff
from policy_schema.model.layout import ACCOUNT_PREFIX, vault_name


@dataclass(frozen=True)
class TrustPreview:
    """Exactly what the operator is shown, and so all that is approved."""

    repo: Repo
    commit: str
    in_force: InForce | None
    policy: Policy
    waiting: Diff
    # Each row to store, with its sentence.
    bindings: tuple[tuple[str, Table], ...]

    @property
    def empty(self) -> bool:
        return (
            self.in_force is not None and self.in_force.policy == self.policy and not self.bindings
        )


def offer(bot: Bot) -> TrustPreview:
    repo = bot.forge.repo(bot.settings.repo)
    if repo is None:
        raise BotError(f"there is no repo {bot.settings.repo}; run `policybot init`")
    try:
        in_force: InForce | None = bot.in_force()
    except NotTrustedError:
        in_force = None
    if in_force and is_policy_repo(in_force, repo):
        in_force = judging.advance(bot)
    tip = bot.mirror.fetch_branch(repo.default_branch)
    if tip is None:
        raise BotError(f"{repo.full_name} has no branch {repo.default_branch}")
    reading = bot.mirror.read(bot.mirror.commit(tip).tree)
    policy = checked(bot, reading, repo.full_name)
    waiting = diff(
        in_force.policy if in_force else Policy(policy.office, {}),
        policy,
        office_lines=reading.office_lines,
        windows=in_force.windows if in_force else None,
        self_proposed=self_proposed(bot, in_force, policy),
    )
    with bot.store.begin() as session:
        stored = remember.recall(session)
    office = policy.office
    users = {user.login.lower(): user for user in bot.forge.users()}
    # The list leaves out accounts of type bot.
    for login in (*office.adopt.values(), *office.approvers, *office.leads):
        if login.lower() not in users and (user := bot.forge.user(login)):
            users[login.lower()] = user
    repos = bot.forge.repos(office.org)
    bindings = (
        *_policy_repo(in_force, repo),
        *_accounts(policy, stored, users, bot.forge.me, _belonging(bot, policy, repos)),
        *_names(policy, stored, users, repos),
    )
    return TrustPreview(repo, tip, in_force, policy, waiting, bindings)


def accept(bot: Bot, offered: TrustPreview, actor: str) -> None:
    with bot.store.lock("reconcile"), bot.store.lock("trust"):
        # First, since a second `trust` would find these accounts bound and not look again.
        for _, row in offered.bindings:
            if isinstance(row, Account) and row.user_id:
                ended_runs.delete_unrecorded_tokens(bot, row.user_id, row.login)
        waited = brought(bot, offered.in_force, offered.policy)
        with bot.store.begin() as session:
            latest = session.scalar(select(Step.id).order_by(Step.id.desc()).limit(1))
            if latest != (offered.in_force and offered.in_force.step):
                raise BotError("main has moved since this was shown; run `policybot trust` again")
            if offered.in_force and not is_policy_repo(offered.in_force, offered.repo):
                recording.forget_pulls(session)
            for text, row in offered.bindings:
                if isinstance(row, Account):
                    session.execute(delete(Account).where(Account.user_id == row.user_id))
                if isinstance(row, Suspension):
                    row.by = actor
                session.merge(row)
                ledger.record(
                    session, "trust.bound", text, actor=actor, agent=getattr(row, "agent", None)
                )
            step = Step(commit=offered.commit, merged_by=actor)
            recording.record(session, offered.in_force, step, offered.policy, waited)
            session.add(Chore(scope=EVERYTHING.as_json()))
        if offered.in_force is None:
            _recognise_allowlists(bot)


def _policy_repo(in_force: InForce | None, repo: Repo) -> Iterator[tuple[str, Table]]:
    policy_repo = new_policy_repo(repo)
    if in_force and is_policy_repo(in_force, repo):
        if in_force.policy_repo.branch == policy_repo.branch:
            return
        policy_repo.salt = in_force.policy_repo.salt
    yield (
        f"the policy is on {policy_repo.branch} of {repo.full_name}, with id {repo.id}",
        policy_repo,
    )


def _belonging(bot: Bot, policy: Policy, repos: list[Repo]) -> Callable[[str, User], bool]:
    """Accounts are global, and another office's bear the same mark. Ours left traces in the org."""
    made = {repo.name.lower() for repo in repos if nonce_of(repo)}
    listed = {name.lower() for name in policy.office.repos}

    @cache
    def granted() -> set[int]:
        names = (repo.full_name for repo in repos if repo.name.lower() in listed)
        return {user.id for name in names for user in bot.forge.collaborators(name)}

    return lambda agent, user: vault_name(agent) in made or user.id in granted()


def _accounts(
    policy: Policy,
    stored: StoredRecords,
    users: dict[str, User],
    me: User,
    belongs: Callable[[str, User], bool],
) -> Iterator[tuple[str, Table]]:
    adopted = {login.lower(): agent for agent, login in policy.office.adopt.items()}
    by_id = {user.id: user for user in users.values()}
    alive = [r for r in stored.accounts if still_there(r.login, r.bound, by_id.get)]
    records, bound = {record.login for record in alive}, {record.user_id for record in alive}
    for login, user in sorted(users.items()):
        nonce = nonce_of(user)
        # The mark holds the login that the account was made with, so a renamed one is found too.
        made_as = user.email.partition(".")[0]
        made = nonce is not None and made_as.startswith(ACCOUNT_PREFIX)
        agent = made_as.removeprefix(ACCOUNT_PREFIX)
        if user.id in bound or user.admin or is_human(user, policy.office, me):
            continue
        if login in adopted:
            record = AccountRecord(login, adopted[login], user.id, locked=user.locked)
        elif made and made_as not in records and belongs(agent, user):
            record = AccountRecord(made_as, agent, user.id, nonce, locked=user.locked)
        else:
            continue
        record = record._replace(created=user.created)
        yield f"{user.login} is the account of {record.agent}", Account(**record._asdict())
        personnel = policy.agents.get(record.agent)
        if user.locked and personnel and personnel.active:
            reason = "its account was locked when it was bound"
            text = f"{record.agent} stays suspended until `policybot resume`: its account is locked"
            yield text, Suspension(agent=record.agent, reason=reason)


def _names(
    policy: Policy, stored: StoredRecords, users: dict[str, User], repos: list[Repo]
) -> Iterator[tuple[str, Table]]:
    def bound(kind: str, name: str) -> Bound:
        return stored.bindings.get((kind, name), Bound())

    listed, by_id = {name.lower() for name in policy.office.repos}, {r.id: r for r in repos}
    own = {
        name: repo.id
        for (kind, name), held in stored.bindings.items()
        if kind == "own" and (repo := still_there(name, held, by_id.get))
    }
    for repo in sorted(repos, key=lambda repo: repo.name):
        name, nonce = repo.name.lower(), nonce_of(repo)
        if name in listed and not is_bound(repo, name, bound("repo", name)):
            anew = " (another repo had this name; its grants go)" * (
                bound("repo", name).forge_id is not None
            )
            text = f"{repo.name} is the repo with id {repo.id}{anew}"
            yield text, remember.binding("repo", name, repo)
        elif nonce and repo.id not in own.values() and name not in own:
            yield f"{repo.name} was made by policybot", remember.binding("own", name, repo, nonce)
    for login in sorted({*map(str.lower, (*policy.office.approvers, *policy.office.leads))}):
        user = users.get(login)
        if user and not is_bound(user, login, bound("person", login)):
            yield (
                f"{login} is the account with id {user.id}",
                remember.binding("person", login, user),
            )


def _recognise_allowlists(bot: Bot) -> None:
    """A list of exactly the repo's other writers is taken for one that the bot turned on."""
    observed, _ = survey(bot, bot.in_force(), EVERYTHING)
    with bot.store.begin() as session:
        for state in observed.repos:
            if state.kind != "listed" or state.repo is None or state.protection is None:
                continue
            everyone = allowlists.everyone_else(state.protection)
            for rule in state.protection.rules:
                if lists := [n for n in allowlists.ALLOWLISTS if getattr(rule, n) == everyone]:
                    session.merge(
                        ManagedRule(
                            repo_id=state.repo.id, name=rule.name, allowlists=lists, made=False
                        )
                    )
