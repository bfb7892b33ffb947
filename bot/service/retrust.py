"""`trust`: an operator approves what waits on main, and binds names to what the forge has now."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from sqlalchemy import delete, select

from bot.connection import Bot
from bot.errors import BotError
from bot.forge.types import Repo, User
from bot.reconcile import identity, memory, protection
from bot.reconcile.state import AccountRecord, Bound, Memory
from bot.reconcile.wanted import EVERYTHING
from bot.review import steps, trust
from bot.service import run_records
from bot.service.setup import checked, new_anchor
from bot.service.sync import survey
from bot.store import ledger
from bot.store.in_force import InForce, NotTrustedError
from bot.store.tables import Account, Binding, Chore, KeptRule, Step, Suspension, Table
from policy_schema import Policy
from policy_schema.diff import Diff, diff
from policy_schema.layout import ACCOUNT_PREFIX, vault_name


@dataclass(frozen=True)
class Offer:
    """Exactly what the operator is shown, and so all that is approved."""

    repo: Repo
    commit: str
    now: InForce | None
    policy: Policy
    waiting: Diff
    # Each row to store, with its sentence.
    bindings: tuple[tuple[str, Table], ...]

    @property
    def empty(self) -> bool:
        return self.now is not None and self.now.policy == self.policy and not self.bindings


def offer(bot: Bot) -> Offer:
    repo = bot.forge.repo(bot.settings.repo)
    if repo is None:
        raise BotError(f"there is no repo {bot.settings.repo}; run `policybot init`")
    try:
        now: InForce | None = bot.in_force()
    except NotTrustedError:
        now = None
    if now and now.anchor.repo_id == repo.id:
        now = trust.advance(bot)
    tip = bot.mirror.fetch_branch(repo.default_branch)
    if tip is None:
        raise BotError(f"{repo.full_name} has no branch {repo.default_branch}")
    reading = bot.mirror.read(bot.mirror.commit(tip).tree)
    policy = checked(bot, reading, repo.full_name)
    waiting = diff(
        now.policy if now else Policy(policy.office, {}), policy, office_lines=reading.office_lines
    )
    with bot.store.begin() as session:
        remembered = memory.recall(session)
    users = {user.login.lower(): user for user in bot.forge.users()}
    repos = bot.forge.repos(policy.office.org)
    bindings = (
        *_anchor(now, repo),
        *_accounts(policy, remembered, users, bot.forge.me, _belonging(bot, policy, repos)),
        *_names(policy, remembered, users, repos),
    )
    return Offer(repo, tip, now, policy, waiting, bindings)


def accept(bot: Bot, offered: Offer, actor: str) -> None:
    with bot.store.lock("reconcile"), bot.store.lock("trust"):
        # First, since a second `trust` would find these accounts bound and not look again.
        for _, row in offered.bindings:
            if isinstance(row, Account) and row.user_id:
                run_records.delete_unrecorded_tokens(bot, row.user_id)
        with bot.store.begin() as session:
            latest = session.scalar(select(Step.id).order_by(Step.id.desc()).limit(1))
            if latest != (offered.now and offered.now.step):
                raise BotError("main has moved since this was shown; run `policybot trust` again")
            if offered.now and offered.now.anchor.repo_id != offered.repo.id:
                steps.forget_pulls(session)
            for text, row in offered.bindings:
                if isinstance(row, Account):
                    session.execute(delete(Account).where(Account.user_id == row.user_id))
                if isinstance(row, Suspension):
                    row.by = actor
                session.merge(row)
                ledger.record(
                    session, "trust.bound", text, actor=actor, agent=getattr(row, "agent", None)
                )
            steps.record(
                session, offered.now, Step(commit=offered.commit, merged_by=actor), offered.policy
            )
            session.add(Chore(scope=EVERYTHING.as_json()))
        if offered.now is None:
            _recognise_allowlists(bot)


def _anchor(now: InForce | None, repo: Repo) -> Iterator[tuple[str, Table]]:
    anchor = new_anchor(repo)
    if now and now.anchor.repo_id == repo.id:
        if now.anchor.branch == anchor.branch:
            return
        anchor.salt = now.anchor.salt
    yield f"the policy is on {anchor.branch} of {repo.full_name}, with id {repo.id}", anchor


def _belonging(bot: Bot, policy: Policy, repos: list[Repo]) -> Callable[[str, User], bool]:
    """Accounts are global, and another office's bear the same mark. Ours left traces in the org."""
    made = {repo.name.lower() for repo in repos if identity.nonce_of(repo)}
    listed = {name.lower() for name in policy.office.repos}

    @cache
    def granted() -> set[int]:
        names = (repo.full_name for repo in repos if repo.name.lower() in listed)
        return {user.id for name in names for user in bot.forge.collaborators(name)}

    return lambda agent, user: vault_name(agent) in made or user.id in granted()


def _accounts(
    policy: Policy,
    remembered: Memory,
    users: dict[str, User],
    me: User,
    belongs: Callable[[str, User], bool],
) -> Iterator[tuple[str, Table]]:
    adopted = {login.lower(): agent for agent, login in policy.office.adopt.items()}
    records = {record.login: record for record in remembered.accounts}
    bound = {record.user_id for record in remembered.accounts}
    for login, user in sorted(users.items()):
        nonce = identity.nonce_of(user)
        # The mark holds the login that the account was made with, so a renamed one is found too.
        made_as = user.email.partition(".")[0]
        made = nonce is not None and made_as.startswith(ACCOUNT_PREFIX)
        agent = made_as.removeprefix(ACCOUNT_PREFIX)
        if user.id in bound or user.admin or identity.is_human(user, policy.office, me):
            continue
        if login in adopted:
            record = AccountRecord(login, adopted[login], user.id, locked=user.locked)
        elif made and made_as not in records and belongs(agent, user):
            record = AccountRecord(made_as, agent, user.id, nonce, locked=user.locked)
        else:
            continue
        yield f"{user.login} is the account of {record.agent}", Account(**record._asdict())
        personnel = policy.agents.get(record.agent)
        if user.locked and personnel and personnel.active:
            reason = "its account was locked when it was bound"
            text = f"{record.agent} stays suspended until `policybot resume`: its account is locked"
            yield text, Suspension(agent=record.agent, reason=reason)


def _names(
    policy: Policy, remembered: Memory, users: dict[str, User], repos: list[Repo]
) -> Iterator[tuple[str, Table]]:
    def bound(kind: str, name: str) -> int | None:
        return remembered.bindings.get((kind, name), Bound()).forge_id

    listed = {name.lower() for name in policy.office.repos}
    own = {b.forge_id for (kind, _), b in remembered.bindings.items() if kind == "own"}
    for repo in sorted(repos, key=lambda repo: repo.name):
        name, nonce = repo.name.lower(), identity.nonce_of(repo)
        if name in listed and bound("repo", name) != repo.id:
            anew = " (another repo had this name; its grants go)" * (
                bound("repo", name) is not None
            )
            yield (
                f"{repo.name} is the repo with id {repo.id}{anew}",
                Binding(kind="repo", name=name, forge_id=repo.id),
            )
        elif nonce and repo.id not in own and bound("own", name) is None:
            yield (
                f"{repo.name} was made by policybot",
                Binding(kind="own", name=name, forge_id=repo.id, nonce=nonce),
            )
    for login in sorted({*map(str.lower, (*policy.office.approvers, *policy.office.leads))}):
        if (user := users.get(login)) and bound("person", login) != user.id:
            yield (
                f"{login} is the account with id {user.id}",
                Binding(kind="person", name=login, forge_id=user.id),
            )


def _recognise_allowlists(bot: Bot) -> None:
    """A list of exactly the repo's other writers is taken for one that the bot turned on."""
    observed, _ = survey(bot, bot.in_force(), EVERYTHING)
    with bot.store.begin() as session:
        for site in observed.sites:
            if (
                site.kind == "listed"
                and site.repo
                and site.guard
                and (rule := site.guard.effective)
            ):
                everyone = protection.everyone_else(site.guard)
                if lists := [
                    name for name in protection.ALLOWLISTS if getattr(rule, name) == everyone
                ]:
                    session.merge(
                        KeptRule(repo_id=site.repo.id, name=rule.name, allowlists=lists, made=False)
                    )
