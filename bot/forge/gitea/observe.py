"""Reads the part of the forge that a scope names. It is handed a reader, so cannot write."""

import hashlib
from dataclasses import replace
from functools import cached_property, partial

from bot.clock import now
from bot.forge.errors import ForgeError
from bot.forge.gitea import git_tokens, notices, vaults
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.org import Org
from bot.forge.gitea.planner import names, sharing
from bot.forge.gitea.planner.state import (
    AgentAccount,
    Machine,
    Observed,
    RepoState,
    TeamAccess,
)
from bot.forge.gitea.protection import read_protection
from bot.forge.gitea.repos import find_repos
from bot.forge.gitea.values import Team
from bot.forge.names import person
from bot.forge.plans import PROTECTION, Finding
from bot.forge.records import StoredRecords, is_bound, is_human, owners_of
from bot.forge.values import Level, Repo, User
from bot.forge.vault_files import files_for
from bot.forge.wanted import Scope, Wanted
from bot.parallel import WORKERS, Progress, each, in_background, quietly, when_asked
from policy_schema.model.layout import VAULT_PREFIX, vault_name

# The forge stamps a push from a queue, which can drop it or stall, so no check is trusted for ever.
VAULT_CHECK_SECONDS = 3600


class Observer:
    def __init__(
        self,
        forge: ForgeReader,
        wanted: Wanted,
        stored: StoredRecords,
        scope: Scope,
        machine: Machine | None = None,
        *,
        side_effects: bool = True,
    ) -> None:
        """With `side_effects` it also reads what only a warning depends on."""
        self.forge, self.wanted, self.stored = forge, wanted, stored
        self.scope, self.side_effects = scope, side_effects
        self.org = Org(forge, wanted.office.org, stored)
        self.records = {record.user_id: record for record in stored.accounts}
        self.findings: list[Finding] = []
        self.reach: dict[tuple[int, str], Level] = {}
        # The ids of the repos that each account in no team reaches, by user id.
        self.held: dict[int, set[int]] = {}
        self.agents, self.unread = scope.all_agents, set[str]()
        if scope.everything:
            self.agents = {*wanted.policy.agents, *(record.agent for record in stored.accounts)}
        self.machine, self.shares = machine, bool(machine and machine.in_use)
        self.accesses = wanted.access_by_agent(wanted.policy.agents if self.shares else self.agents)
        # A larger scope keeps the forge busy with several repos at a time.
        small = not scope.everything and len(scope.agents) + len(scope.grants) < WORKERS
        self.later = in_background if small else when_asked

    def observe(self, progress: Progress = quietly) -> Observed:
        office, me = self.wanted.office, self.forge.me
        if self.scope.everything:
            self.org.list_everything(with_users=me.admin or not self.shares)
        housed = self.agents if self.scope.everything else self.scope.agents
        located = self.later(partial(find_repos, self.org, office, self.stored, self.scope, housed))
        own = self._find_accounts()
        shared = self._machine_accounts(own)
        self.accounts = {account.user.id: account for account in (*own, *shared) if account.user}
        # The machine account is there once for each agent, and is read once.
        each(self._account, [account for account in shared if account.access is None])
        accounts = [*each(self._account, own, progress, "Reading accounts"), *shared]
        found, failures = located()
        self.findings += failures
        repos = [state for state in each(self._visit, found, progress, "Reading repos") if state]
        approvers = [login.lower() for login in office.approvers] if self.scope.office else []
        leads = [login.lower() for login in office.leads] if self.scope.office else []
        owners = sorted(owners_of(office)) if self.scope.office else []
        if self.scope.everything:
            writers = self._writers_of_protected(repos)
            self.findings += notices.agents_in_teams(self.org, self._is_agent)
            self.findings += notices.admins_left_out(self.org, self._is_agent, writers)
        return Observed(
            self.scope,
            me,
            self.stored.branch,
            self.stored,
            tuple(accounts),
            tuple(repos),
            {login: self._person(login) for login in approvers},
            tuple(self.findings),
            {login: self._person(login) for login in leads},
            dict(zip(owners, each(self._person, owners), strict=True)),
            self.machine,
            frozenset(self.agents - self.unread),
            self.org.teams_by_repo(self._access),
            self.reach,
        )

    def _machine_accounts(self, own: list[AgentAccount]) -> list[AgentAccount]:
        """An agent may have adopted one that is no longer shared."""
        found = sharing.accounts(self.machine, self.wanted, self.accesses) if self.machine else []
        ids = {account.user.id for account in own if account.user}
        return [account for account in found if account.record.user_id not in ids]

    def _find_accounts(self) -> list[AgentAccount]:
        """A sweep goes on without an agent whose account cannot be looked up."""

        def accounts_of(agents: set[str]) -> list[AgentAccount]:
            users, me, stored = self.org.users, self.forge.me, self.stored
            if self.machine and self.shares:
                human = partial(
                    is_human, office=self.wanted.office, me=me, bindings=stored.bindings
                )
                left = names.left_accounts(agents, (), stored, users, human)
                return sharing.own_accounts(left, self.machine, me)
            accesses = {agent: access for agent, access in self.accesses.items() if agent in agents}
            return names.accounts(agents, self.wanted, accesses, stored, users, me)

        try:
            return accounts_of(self.agents)
        except ForgeError:
            if not self.scope.everything:
                raise
        for agent in sorted(self.agents):
            try:
                accounts_of({agent})
            except ForgeError as error:
                self.unread.add(agent)
                # It names no agent, so that no receipt calls this one's grants applied.
                self.findings.append(Finding("failed", f"the account of {agent}: {error}"))
        return accounts_of(self.agents - self.unread)

    def _person(self, login: str) -> User | None:
        return person(login, self.stored, self.org.users)

    def _is_agent(self, user: User) -> bool:
        record = self.records.get(user.id)
        return user.id in self.accounts or (
            record is not None and is_bound(user, record.login, record.bound)
        )

    def _account(self, account: AgentAccount) -> AgentAccount:
        user = account.user
        try:
            if user and account.access is None and account.lockable:
                account = replace(account, tokens=tuple(self.forge.tokens(user.login)))
            elif user and self._only_by_gateway(account):
                tokens, salt = self.forge.tokens(user.login), self.stored.salt
                others = (t for t in tokens if not git_tokens.is_live(t.name, user, salt))
                account = replace(account, tokens=tuple(others))
            if user and self._only_by_gateway(account):
                account = replace(account, keys=tuple(self.forge.keys(user.login)))
            if user and self.scope.everything:
                self._read_reach(account, user)
        except ForgeError as error:
            self.findings.append(
                Finding("failed", f"{account.login}: {error}", agent=account.agent or None)
            )
        return account

    def _only_by_gateway(self, account: AgentAccount) -> bool:
        """Whether every other way into this account is to be closed now."""
        visited = self.scope.everything or account.agent in self.scope.agents
        ours = account.lockable and not account.obstacle
        return self.wanted.office.by_gateway and visited and ours

    def _read_reach(self, account: AgentAccount, user: User) -> None:
        """One request gives an account's level on every repo, and shows its forks."""
        direct = self.org.knows_teams and user.id not in self._in_teams and not user.admin
        if user.locked or account.obstacle or account.access is None:
            if direct:
                self.held[user.id] = self.forge.shared_with(user.id)
            return
        reached = self.forge.reachable(user.login)
        if direct:
            self.held[user.id] = {repo.id for repo, _ in reached}
            self.reach.update({(repo.id, user.login.lower()): level for repo, level in reached})
        for repo, _ in reached:
            if repo.fork_of and repo.owner == user.login:
                text = f"{user.login} owns {repo.full_name}, a fork of {repo.fork_of}"
                self.findings.append(Finding("notice", text, agent=account.agent))

    def _collaborators(self, state: RepoState, repo: Repo) -> list[User]:
        """Where humans do not matter, the agents' reach already says who is on a private repo."""
        only_agents = state.kind in ("vault", "other") and not self._has_our_lists(repo)
        if only_agents and repo.private and self._holders is not None:
            return self._holders.get(repo.id, [])
        return self.forge.collaborators(repo.full_name)

    @cached_property
    def _holders(self) -> dict[int, list[User]] | None:
        """The agents on each repo. None unless that is known of every one of them."""
        if not self.scope.everything or self.held.keys() != self.accounts.keys():
            return None
        holders: dict[int, list[User]] = {}
        for user_id, account in self.accounts.items():
            for repo_id in self.held[user_id]:
                holders.setdefault(repo_id, []).extend(filter(None, [account.user]))
        return holders

    def _visit(self, state: RepoState) -> RepoState | None:
        repo = state.repo
        if repo is None or state.agents == frozenset():
            return state
        try:
            people = self._collaborators(state, repo)
            agents = [user for user in people if self._is_agent(user)]
            accounts = {
                user.id: self.accounts[user.id] for user in agents if user.id in self.accounts
            }
            state = replace(
                state,
                agent_logins=frozenset(user.login.lower() for user in agents),
                grants={
                    user_id: self._level(state, repo, account)
                    for user_id, account in accounts.items()
                    if state.concerns(account) and self._may_change(repo, account)
                },
            )
        except ForgeError as error:
            self.findings.append(Finding("failed", f"{state.name}: {error}", state.name))
            return None
        try:
            return self._with_protection(state, repo, [u for u in people if not self._is_agent(u)])
        except ForgeError as error:
            self.findings.append(
                Finding("failed", f"{state.name}: {error}", state.name, PROTECTION)
            )
            return state

    def _may_change(self, repo: Repo, account: AgentAccount) -> bool:
        machine = self.machine
        if machine is None or machine.replaced != account.record.user_id or not account.shared:
            return True
        given = machine.given.get(repo.id)
        # An admin may have raised it since.
        if given and self.forge.level(repo.full_name, account.login) in (given, "read", "none"):
            return True
        self.findings.append(sharing.left_until_trust(account.login))
        return False

    def _level(self, state: RepoState, repo: Repo, account: AgentAccount) -> Level:
        if account.shared:
            owner = state.sole_agent if state.kind == "vault" else None
            stays = account.access and (owner in self.accesses or state.name in self._granted)
            return self.forge.level(repo.full_name, account.login) if stays else "read"
        if state.kind == "vault":
            given = "write" if account.access and state.name == vault_name(account.agent) else None
        else:
            given = account.access.grants.get(state.name) if account.access else None
        if given is None:
            return "read"  # It goes whatever its level.
        known = self.reach.get((repo.id, account.login.lower()))
        return (
            known if known and known == given else self.forge.level(repo.full_name, account.login)
        )

    def _with_protection(self, state: RepoState, repo: Repo, humans: list[User]) -> RepoState:
        access = self.accesses.get(state.name.removeprefix(VAULT_PREFIX))
        if state.kind == "vault":
            needed = access is not None
        else:
            needed = (
                state.kind == "policy" or self._has_our_lists(repo) or state.name in self._granted
            )
        if not needed or state.obstacle:
            return state
        is_vault = state.kind == "vault"
        protection = read_protection(
            self.forge,
            repo,
            self.stored.branch if state.kind == "policy" else repo.default_branch,
            lambda: tuple(map(self._access, self.org.teams_on(repo))),
            [] if is_vault else humans,
            self.later,
            written=state.kind == "listed" and state.name in self._written,
            tagged=not is_vault and repo.id in self.stored.tagged,
            workflows=self.side_effects,
        )
        state = replace(state, protection=protection)
        if is_vault and access:
            files = files_for(state.name.removeprefix(VAULT_PREFIX), access.instructions)
            return self._with_files(state, repo, files)
        return state

    def _has_our_lists(self, repo: Repo) -> bool:
        return repo.id in self.stored.rules or repo.id in self.stored.tagged

    def _with_files(self, state: RepoState, repo: Repo, files: dict[str, bytes]) -> RepoState:
        facts = repr((repo.created, repo.stamp, repo.default_branch, files))
        digest = hashlib.sha256(facts.encode()).hexdigest() if repo.stamp else ""
        known, when = self.stored.vault_checks.get(repo.id, (None, now()))
        if known == digest and 0 <= (now() - when).total_seconds() < VAULT_CHECK_SECONDS:
            return replace(state, files_right=True)
        right = vaults.has_files(self.forge, repo, files)
        return replace(state, files_right=right, checked=digest if right else "")

    @cached_property
    def _granted(self) -> set[str]:
        return {name for access in self.accesses.values() for name in access.grants}

    @cached_property
    def _written(self) -> set[str]:
        grants = (grant for access in self.accesses.values() for grant in access.grants.items())
        return {name for name, level in grants if level == "write"}

    @cached_property
    def _in_teams(self) -> set[int]:
        return {user.id for team in self.org.all_teams for user in self.org.members(team.id)}

    def _access(self, team: Team) -> TeamAccess:
        members = self.org.members(team.id)
        agents = frozenset(user.login.lower() for user in members if self._is_agent(user))
        humans = frozenset(user.login.lower() for user in members) - agents
        return TeamAccess(team.name.lower(), team.level, humans, agents, team.shown)

    def _writers_of_protected(self, repos: list[RepoState]) -> dict[str, frozenset[str]]:
        return {
            state.name: state.protection.all_writers
            for state in repos
            if state.repo and state.protection and state.kind in ("listed", "other")
            if state.protection.branches or self._has_our_lists(state.repo)
        }


class RemovalObserver(Observer):
    def _with_protection(self, state: RepoState, repo: Repo, humans: list[User]) -> RepoState:
        """No removal depends on a repo's rules, whose reading costs a request for each human."""
        return state
