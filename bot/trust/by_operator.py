"""`trust`: an operator approves what waits on main, and binds names to what the forge has now."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from bot.context import Bot
from bot.errors import BotError
from bot.forge.patience import urgent
from bot.forge.records import (
    AccountRecord,
    Bound,
    is_bound,
    is_human,
    nonce_of,
    people_of,
    still_there,
)
from bot.forge.values import Repo, User
from bot.forge.wanted import EVERYTHING
from bot.reconcile import ended_runs
from bot.review.waited import brought, self_proposed
from bot.store import (
    Session,
    accounts,
    bindings,
    chores,
    ledger,
    machine_account,
    steps,
    suspensions,
)
from bot.store.current import InForce, NotTrustedError
from bot.store.ledger_links import POLICY_IS_ON
from bot.store.suspended_periods import LOCKED_WHEN_BOUND
from bot.trust import judging, recording
from bot.trust.checking import checked
from policy_schema import Policy
from policy_schema.diff import Diff, diff
from policy_schema.diff.rules import with_rule_warnings


@dataclass(frozen=True)
class NewBinding:
    text: str
    # Takes the session, and who approves it.
    save: Callable[[Session, str], None]
    agent: str | None = None
    # Set if it binds an agent's account.
    user: User | None = None


@dataclass(frozen=True)
class TrustPreview:
    """Exactly what the operator is shown, and so all that is approved."""

    repo: Repo
    commit: str
    in_force: InForce | None
    policy: Policy
    waiting: Diff
    bindings: tuple[NewBinding, ...]

    @property
    def empty(self) -> bool:
        unchanged = self.in_force is not None and self.in_force.policy == self.policy
        return unchanged and not self.bindings


def offer(bot: Bot) -> TrustPreview:
    with urgent():
        return _offer(bot)


def _offer(bot: Bot) -> TrustPreview:
    repo = bot.forge.repo(bot.settings.repo)
    if repo is None:
        raise BotError(f"there is no repo {bot.settings.repo}; run `policybot init`")
    try:
        in_force: InForce | None = bot.in_force()
    except NotTrustedError:
        in_force = None
    if in_force and judging.is_policy_repo(in_force, repo):
        in_force = judging.advance(bot)
    tip = bot.mirror.fetch_branch(repo.default_branch)
    if tip is None:
        raise BotError(f"{repo.full_name} has no branch {repo.default_branch}")
    reading = bot.mirror.read(bot.mirror.commit(tip).tree)
    policy = checked(bot, reading, repo.full_name)
    before = in_force.policy if in_force else Policy(policy.office, {})
    windows = in_force.windows if in_force else None
    waiting = diff(
        before,
        policy,
        office_lines=reading.office_lines,
        windows=windows,
        self_proposed=self_proposed(bot, in_force, policy),
    )
    waiting = with_rule_warnings(waiting, before, policy, windows)
    with bot.store.begin() as session:
        known = bindings.every(session)
    repos = bot.forge.repos(policy.office.org)
    unrecorded = [
        (user, record)
        for user, record in bot.identity.find_unrecorded(policy, repos)
        if not is_human(user, policy.office, bot.forge.me, known)
    ]
    found = (
        *_policy_repo(in_force, repo),
        *_accounts(policy, unrecorded),
        *_machine(bot, policy),
        *_repos(policy, known, repos, one_name=not bot.access.gives_grants),
        *_people(bot, policy, known),
    )
    return TrustPreview(repo, tip, in_force, policy, waiting, found)


def accept(bot: Bot, offered: TrustPreview, actor: str) -> None:
    in_force = offered.in_force
    with bot.store.lock("reconcile"), bot.store.lock("trust"), urgent():
        # First, since a second `trust` would find these accounts bound and not look again.
        for user in filter(None, (binding.user for binding in offered.bindings)):
            ended_runs.delete_unrecorded_tokens(bot, user)
        waited = brought(bot, in_force, offered.policy)
        with bot.store.begin() as session:
            latest = steps.latest(session)
            if (latest and latest.id) != (in_force and in_force.step):
                raise BotError("main has moved since this was shown; run `policybot trust` again")
            if in_force and not judging.is_policy_repo(in_force, offered.repo):
                recording.forget_pulls(session)
            for binding in offered.bindings:
                binding.save(session, actor)
                ledger.record(
                    session, "trust.bound", binding.text, actor=actor, agent=binding.agent
                )
            step = steps.Step(commit=offered.commit, merged_by=actor)
            recording.record(session, in_force, step, offered.policy, waited)
            chores.add(session, EVERYTHING)
        if in_force is None:
            bot.access.recognise_protection(bot.wanted(bot.in_force()))


def _policy_repo(in_force: InForce | None, repo: Repo) -> Iterator[NewBinding]:
    salt = None
    if in_force and judging.is_policy_repo(in_force, repo):
        if in_force.policy_repo.branch == repo.default_branch:
            return
        salt = in_force.policy_repo.salt
    text = f"{POLICY_IS_ON} {repo.default_branch} of {repo.full_name}, with id {repo.id}"
    yield NewBinding(text, lambda session, _: steps.bind_policy_repo(session, repo, salt))


def _accounts(policy: Policy, found: list[tuple[User, AccountRecord]]) -> Iterator[NewBinding]:
    def bind(record: AccountRecord, session: Session, _: str) -> None:
        accounts.replace(session, record)

    def suspend(agent: str, session: Session, actor: str) -> None:
        suspensions.add(session, agent, actor, "its account was locked when it was bound")

    for user, record in found:
        agent, personnel = record.agent, policy.agents.get(record.agent)
        yield NewBinding(
            f"{user.login} is the account of {agent}", partial(bind, record), agent, user
        )
        if user.locked and personnel and personnel.active:
            yield NewBinding(f"{agent} {LOCKED_WHEN_BOUND}", partial(suspend, agent), agent)


def _machine(bot: Bot, policy: Policy) -> Iterator[NewBinding]:
    if found := bot.access.machine_to_bind(policy):
        user, changes = found
        text = "; ".join([f"{user.login} is the machine account of all agents", *changes])
        yield NewBinding(text, lambda session, _: machine_account.keep(session, user))
    elif (losses := bot.access.machine_to_leave(policy)) is not None:
        moved = "POLICYBOT_AGENTS_TOKEN is not set, so each agent gets an account of its own"
        text = "; ".join([moved, *losses])
        yield NewBinding(text, lambda session, _: machine_account.give_up(session))


def _repos(
    policy: Policy, known: Mapping[tuple[str, str], Bound], repos: list[Repo], *, one_name: bool
) -> Iterator[NewBinding]:
    """`one_name` is for where a binding is the grant: a repo that is held gets no second name."""
    listed, by_id = {name.lower() for name in policy.office.repos}, {r.id: r for r in repos}
    own = {
        name: repo.id
        for (kind, name), held in known.items()
        if kind == "own" and (repo := still_there(name, held, by_id.get))
    }
    taken = {
        repo.id
        for (kind, name), held in known.items()
        if one_name and (kind == "own" or (kind == "repo" and name in listed))
        if (repo := still_there(name, held, by_id.get))
    }
    for repo in sorted((r for r in repos if r.id not in taken), key=lambda repo: repo.name):
        name, nonce = repo.name.lower(), nonce_of(repo)
        bound = known.get(("repo", name), Bound())
        if name in listed and not is_bound(repo, name, bound):
            anew = " (another repo had this name; its grants go)" * (bound.forge_id is not None)
            yield _name(f"{repo.name} is the repo with id {repo.id}{anew}", "repo", name, repo)
        elif nonce and repo.id not in own.values() and name not in own:
            yield _name(f"{repo.name} was made by policybot", "own", name, repo, nonce)


def _people(
    bot: Bot, policy: Policy, known: Mapping[tuple[str, str], Bound]
) -> Iterator[NewBinding]:
    for login in sorted(people_of(policy.office)):
        user = bot.forge.user(login)
        if user and not is_bound(user, login, known.get(("person", login), Bound())):
            yield _name(f"{login} is the account with id {user.id}", "person", login, user)


def _name(
    text: str, kind: str, name: str, thing: User | Repo, nonce: str | None = None
) -> NewBinding:
    return NewBinding(text, lambda session, _: bindings.bind(session, kind, name, thing, nonce))
