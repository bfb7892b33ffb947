"""Reads the part of the forge that a scope names. It is handed a reader, so cannot write."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from bot.forge import ForgeError, ForgeReader
from bot.forge.types import Level, Repo, Rule, Team, User, can_write
from bot.reconcile import identity, protection, vault
from bot.reconcile.memory import policy_repo
from bot.reconcile.org import Org
from bot.reconcile.parallel import Progress, each, quietly
from bot.reconcile.sites import find_sites
from bot.reconcile.state import (
    ELSEWHERE,
    PROTECTION,
    Bound,
    Finding,
    Guard,
    Memory,
    Observed,
    Seat,
    Site,
    TeamAccess,
)
from bot.reconcile.wanted import Scope, Wanted
from bot.store.tables import Anchor
from policy_schema.layout import VAULT_PREFIX, vault_name
from policy_schema.problems import listing

# The forge stamps a push from a queue, which can drop it or stall, so no check is trusted for ever.
VAULT_CHECK_SECONDS = 3600


def effective_rule(
    forge: ForgeReader, repo: Repo, rules: Iterable[Rule]
) -> tuple[bool, Rule | None]:
    """Whether the default branch exists, and the one rule that the forge applies to it."""
    branch = forge.branch(repo.full_name, repo.default_branch)
    name = branch.rule if branch else repo.default_branch
    return branch is not None, next((rule for rule in rules if rule.name == name), None)


class Survey:
    def __init__(
        self,
        forge: ForgeReader,
        wanted: Wanted,
        memory: Memory,
        anchor: Anchor,
        scope: Scope,
        checked_vaults: dict[int, Any],
    ) -> None:
        self.forge, self.wanted, self.memory = forge, wanted, memory
        self.anchor, self.scope, self.checked_vaults = anchor, scope, checked_vaults
        self.org = Org(forge, wanted.office.org, memory)
        self.records = {record.user_id: record for record in memory.accounts}
        self.findings: list[Finding] = []
        self.reach: dict[tuple[int, int], Level] = {}
        # The ids of the repos that each account in no team reaches, by user id.
        self.held: dict[int, set[int]] = {}
        self.agents = {*scope.agents, *(agent for _, agent in scope.grants)}
        if scope.everything:
            self.agents = {*wanted.policy.agents, *(record.agent for record in memory.accounts)}
        self.posts = wanted.posts(self.agents)

    def observe(self, progress: Progress = quietly) -> Observed:
        office, me = self.wanted.office, self.forge.me
        if self.scope.everything:
            self.org.list_everything()
        seats = self._find_seats()
        self.seats = {seat.user.id: seat for seat in seats if seat.user}
        seats = each(self._account, seats, progress, "Reading accounts")
        housed = self.agents if self.scope.everything else self.scope.agents
        found, failures = find_sites(
            self.org, office, self.memory, policy_repo(self.anchor), self.scope, housed
        )
        self.findings += failures
        sites = [site for site in each(self._visit, found, progress, "Reading repos") if site]
        approvers = [login.lower() for login in office.approvers] if self.scope.office else []
        leads = [login.lower() for login in office.leads] if self.scope.office else []
        if self.scope.everything:
            self.findings += [*self._agents_in_teams(), *self._admins_left_out(sites)]
        return Observed(
            self.scope,
            me,
            self.anchor.branch,
            self.memory,
            tuple(seats),
            tuple(sites),
            {login: self._person(login) for login in approvers},
            tuple(self.findings),
            {login: self._person(login) for login in leads},
        )

    def _find_seats(self) -> list[Seat]:
        """A sweep goes on without an agent whose account cannot be looked up."""

        def seats_of(agents: set[str]) -> list[Seat]:
            posts = {agent: post for agent, post in self.posts.items() if agent in agents}
            users, me = self.org.users, self.forge.me
            return identity.seats(agents, self.wanted, posts, self.memory, users, me)

        try:
            return seats_of(self.agents)
        except ForgeError:
            if not self.scope.everything:
                raise
        found = set(self.agents)
        for agent in sorted(self.agents):
            try:
                seats_of({agent})
            except ForgeError as error:
                found.remove(agent)
                # It names no agent, so that no receipt calls this one's grants applied.
                self.findings.append(Finding("failed", f"the account of {agent}: {error}"))
        return seats_of(found)

    def _person(self, login: str) -> User | None:
        bound, users = self.memory.bindings.get(("person", login), Bound()), self.org.users
        return identity.still_there(login, bound, users.by_id) or users.by_name(login)

    def _is_agent(self, user: User) -> bool:
        record = self.records.get(user.id)
        return user.id in self.seats or (
            record is not None and identity.is_bound(user, record.login, record.bound)
        )

    def _account(self, seat: Seat) -> Seat:
        user = seat.user
        try:
            if user and seat.post is None:
                seat = replace(seat, tokens=tuple(self.forge.tokens(user.login)))
            if user and self.scope.everything:
                self._read_reach(seat, user)
        except ForgeError as error:
            self.findings.append(Finding("failed", f"{seat.login}: {error}", agent=seat.agent))
        return seat

    def _read_reach(self, seat: Seat, user: User) -> None:
        """One request gives an account's level on every repo, and shows its forks."""
        direct = self.org.knows_teams and user.id not in self._in_teams and not user.admin
        if user.locked or seat.obstacle or seat.post is None:
            if direct:
                self.held[user.id] = self.forge.shared_with(user.id)
            return
        reached = self.forge.reachable(user.login)
        if direct:
            self.held[user.id] = {repo.id for repo, _ in reached}
            self.reach.update({(repo.id, user.id): level for repo, level in reached})
        for repo, _ in reached:
            if repo.fork_of and repo.owner == user.login:
                text = f"{user.login} owns {repo.full_name}, a fork of {repo.fork_of}"
                self.findings.append(Finding("notice", text, agent=seat.agent))

    def _collaborators(self, site: Site, repo: Repo) -> list[User]:
        """Where humans do not matter, the agents' reach already says who is on a private repo."""
        only_agents = site.kind in ("vault", "other") and not self._has_our_lists(repo)
        if only_agents and repo.private and self._holders is not None:
            return self._holders.get(repo.id, [])
        return self.forge.collaborators(repo.full_name)

    @cached_property
    def _holders(self) -> dict[int, list[User]] | None:
        """The agents on each repo. None unless that is known of every one of them."""
        if not self.scope.everything or self.held.keys() != self.seats.keys():
            return None
        holders: dict[int, list[User]] = {}
        for user_id, seat in self.seats.items():
            for repo_id in self.held[user_id]:
                holders.setdefault(repo_id, []).extend(filter(None, [seat.user]))
        return holders

    def _visit(self, site: Site) -> Site | None:
        repo = site.repo
        if repo is None or site.agents == frozenset():
            return site
        try:
            people = self._collaborators(site, repo)
            agents = [user for user in people if self._is_agent(user)]
            seats = {user.id: self.seats[user.id] for user in agents if user.id in self.seats}
            site = replace(
                site,
                agent_logins=frozenset(user.login.lower() for user in agents),
                grants={
                    user_id: self._level(site, repo, seat)
                    for user_id, seat in seats.items()
                    if site.agents is None or seat.agent in site.agents
                },
            )
        except ForgeError as error:
            self.findings.append(Finding("failed", f"{site.name}: {error}", site.name))
            return None
        try:
            return self._guarded(site, repo, [u for u in people if not self._is_agent(u)])
        except ForgeError as error:
            self.findings.append(Finding("failed", f"{site.name}: {error}", site.name, PROTECTION))
            return site

    def _level(self, site: Site, repo: Repo, seat: Seat) -> Level:
        if site.kind == "vault":
            given = "write" if seat.post and site.name == vault_name(seat.agent) else None
        else:
            given = seat.post.grants.get(site.name) if seat.post else None
        assert seat.user
        if given is None:
            return "read"  # It goes whatever its level.
        known = self.reach.get((repo.id, seat.user.id))
        return known if known and known == given else self.forge.level(repo.full_name, seat.login)

    def _guarded(self, site: Site, repo: Repo, humans: list[User]) -> Site:
        post = self.posts.get(site.name.removeprefix(VAULT_PREFIX))
        if site.kind == "vault":
            needed = post is not None
        else:
            needed = (
                site.kind == "policy" or self._has_our_lists(repo) or site.name in self._granted
            )
        if not needed or site.obstacle:
            return site
        rules = tuple(self.forge.rules(repo.full_name))
        branch = self.anchor.branch if site.kind == "policy" else repo.default_branch
        if not repo.empty and [rule.name for rule in rules] == [branch] == [repo.default_branch]:
            has_branch, effective = True, next(iter(rules), None)
        else:
            has_branch, effective = effective_rule(
                self.forge, replace(repo, default_branch=branch), rules
            )
        teams = tuple(map(self._access, self.org.teams_on(repo)))
        if site.kind == "vault" and post:
            files = vault.files_for(site.name.removeprefix(VAULT_PREFIX), post.instructions)
            seeded = self._is_seeded(repo, files)
            return replace(
                site, guard=Guard(rules, effective, has_branch, teams=teams), seeded=seeded
            )
        writers = frozenset(
            user.login.lower()
            for user in humans
            if can_write(self.forge.level(repo.full_name, user.login))
        )
        guard = Guard(rules, effective, has_branch, writers, teams)
        written = site.kind == "listed" and site.name in self._written
        written &= has_branch and not (repo.archived or repo.mirror)
        if written or repo.id in self.memory.tagged:
            guard = replace(guard, tag_rules=tuple(self.forge.tag_rules(repo.full_name)))
        return replace(site, guard=self._for_writers(repo, guard) if written else guard)

    def _for_writers(self, repo: Repo, guard: Guard) -> Guard:
        exact = {rule.name for rule in guard.rules if not protection.is_glob(rule)}
        globs = len(exact) < len(guard.rules)
        matched = self.forge.protected_branches(repo.full_name) if globs else ()
        return replace(
            guard,
            branches=frozenset([repo.default_branch, *exact, *matched]),
            has_workflows=guard.effective is None
            and self.forge.has_workflows(repo.full_name, repo.default_branch),
        )

    def _has_our_lists(self, repo: Repo) -> bool:
        return repo.id in self.memory.kept or repo.id in self.memory.tagged

    def _is_seeded(self, repo: Repo, files: dict[str, bytes]) -> bool:
        seen, when = self.checked_vaults.get(repo.id, (None, 0))
        if seen == (repo.stamp, files) and time.monotonic() - when < VAULT_CHECK_SECONDS:
            return True
        seeded = vault.is_seeded(self.forge, repo, files)
        if seeded and repo.stamp:
            self.checked_vaults[repo.id] = (repo.stamp, files), time.monotonic()
        return seeded

    @cached_property
    def _granted(self) -> set[str]:
        return {name for post in self.posts.values() for name in post.grants}

    @cached_property
    def _written(self) -> set[str]:
        grants = (grant for post in self.posts.values() for grant in post.grants.items())
        return {name for name, level in grants if level == "write"}

    @cached_property
    def _in_teams(self) -> set[int]:
        return {user.id for team in self.org.all_teams for user in self.org.members(team.id)}

    def _access(self, team: Team) -> TeamAccess:
        members = self.org.members(team.id)
        agents = frozenset(user.login.lower() for user in members if self._is_agent(user))
        humans = frozenset(user.login.lower() for user in members) - agents
        return TeamAccess(team.name.lower(), team.level, humans, agents, team.shown)

    def _agents_in_teams(self) -> Iterator[Finding]:
        if error := self.org.teams_error:
            yield Finding("failed", f"the teams of {self.org.name}: {error}", ELSEWHERE)
        for team in self.org.all_teams:
            for login in sorted(self._access(team).agents):
                text = (
                    f"{login} is in the team {team.name} ({team.level}), "
                    "which the policy does not govern; remove it from the team"
                )
                yield Finding("notice", text)

    def _admins_left_out(self, sites: list[Site]) -> Iterator[Finding]:
        """The forge drops a site admin from an allowlist unless a grant or a team backs it."""
        writers = {
            site.name: site.guard.all_writers
            for site in sites
            if site.repo and site.guard and site.kind in ("listed", "other")
            if site.guard.branches or self._has_our_lists(site.repo)
        }
        for user in self.org.all_users:
            if user.admin and user.id != self.forge.me.id and not self._is_agent(user):
                closed = sorted(
                    n for n, logins in writers.items() if user.login.lower() not in logins
                )
                if closed:
                    text = (
                        f"the site admin {user.login} needs a grant or a team to push or merge "
                        f"on the protected branches of {listing(closed, most=5)}"
                    )
                    yield Finding("notice", text)
