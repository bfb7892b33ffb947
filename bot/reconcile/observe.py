"""Reads the part of the forge that a scope names. It is handed a reader, so cannot write.

A sweep lists users, repos and teams once and looks names up in those lists; a smaller scope asks
for each thing by itself, so its cost does not grow with the org.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeVar

from bot.forge import ForgeError, ForgeReader
from bot.forge.types import Level, Repo, Rule, Team, User, can_write
from bot.reconcile import identity, vault
from bot.reconcile.identity import Directory
from bot.reconcile.state import (
    PROTECTION,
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

T = TypeVar("T")
R = TypeVar("R")

# More at once makes the forge no faster.
WORKERS = 4

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many of those are done, and how many there are."""


def quietly(what: str, done: int, total: int) -> None:
    """The progress of work that nobody watches."""


def each(
    work: Callable[[T], R], items: Iterable[T], progress: Progress = quietly, what: str = ""
) -> list[R]:
    todo = list(items)
    results: list[R] = []
    pool = ThreadPoolExecutor(WORKERS)
    try:
        for result in (pool.map if len(todo) > 1 else map)(work, todo):
            results.append(result)
            progress(what, len(results), len(todo))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def repo_directory(forge: ForgeReader, org: str) -> Directory[Repo]:
    return Directory(cache(forge.repo_by_id), cache(lambda name: forge.repo(f"{org}/{name}")))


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
        self.org = wanted.office.org
        self.findings: list[Finding] = []
        self.users = Directory(cache(forge.user_by_id), cache(forge.user))
        self.repos = repo_directory(forge, self.org)
        self.members = cache(forge.team_members)
        self.all_users: list[User] = []
        self.all_repos: list[Repo] = []
        self.reach: dict[tuple[int, int], Level] = {}
        self.agents = {*scope.agents, *(agent for _, agent in scope.grants)}
        if scope.everything:
            self.agents = {*wanted.policy.agents, *(record.agent for record in memory.accounts)}
        self.posts = wanted.posts(self.agents)

    def observe(self, progress: Progress = quietly) -> Observed:
        office, me = self.wanted.office, self.forge.me
        if self.scope.everything:
            self._list_everything()
        seats = identity.seats(self.agents, self.posts, self.memory, self.users, office, me)
        self.seats = {seat.user.id: seat for seat in seats if seat.user}
        self.agent_ids = {*self.seats, *(record.user_id for record in self.memory.accounts)}
        seats = each(self._account, seats, progress, "Reading accounts")
        sites = each(self._visit, self._sites(), progress, "Reading repos")
        approvers = [login.lower() for login in office.approvers] if self.scope.office else []
        if self.scope.everything:
            self.findings += self._outsiders()
        return Observed(
            self.scope,
            me,
            self.anchor.branch,
            self.memory,
            tuple(seats),
            tuple(site for site in sites if site),
            {login: self.users.by_name(login) for login in approvers},
            tuple(self.findings),
        )

    def _list_everything(self) -> None:
        # A list can shift between its pages, so a name that it lacks is asked for by itself.
        def listed(items: Iterable[Any], key: Callable[[Any], Any], ask: Any) -> Any:
            known = {key(item): item for item in items}
            return lambda wanted: known.get(wanted) or ask(wanted)

        with ThreadPoolExecutor(WORKERS) as pool:
            users, repos = pool.submit(self.forge.users), pool.submit(self.forge.repos, self.org)
            pool.submit(lambda: self._org_teams)
            self.all_users, self.all_repos = users.result(), repos.result()
        self.users = Directory(
            listed(self.all_users, lambda user: user.id, self.users.by_id),
            listed(self.all_users, lambda user: user.login.lower(), self.users.by_name),
        )
        self.repos = Directory(
            listed(self.all_repos, lambda repo: repo.id, self.repos.by_id),
            listed(self.all_repos, lambda repo: repo.name.lower(), self.repos.by_name),
        )

    @cached_property
    def _org_teams(self) -> list[tuple[Team, set[int] | None]] | ForgeError:
        """Each team with the ids of its repos, or None if it has them all."""
        try:
            teams = self.forge.teams(self.org)
            for team in teams:
                self.members(team.id)
            return [(t, None if t.all_repos else self.forge.team_repos(t.id)) for t in teams]
        except ForgeError as error:
            return error

    def _account(self, seat: Seat) -> Seat:
        user = seat.user
        try:
            if user and seat.post is None:
                return replace(seat, tokens=tuple(self.forge.tokens(user.login)))
            if user and self.scope.everything and not user.locked and not seat.obstacle:
                # One request gives its level on every repo, and shows its forks.
                for repo, level in self.forge.reachable(user.login):
                    self.reach[repo.id, user.id] = level
                    if repo.fork_of and repo.owner == user.login:
                        text = f"{user.login} owns {repo.full_name}, a fork of {repo.fork_of}"
                        self.findings.append(Finding("notice", text, agent=seat.agent))
        except ForgeError as error:
            self.findings.append(Finding("failed", f"{seat.login}: {error}", agent=seat.agent))
        return seat

    def _sites(self) -> list[Site]:
        office, scope, bindings = self.wanted.office, self.scope, self.memory.bindings
        listed = {name.lower() for name in office.repos}
        pairs: dict[str, set[str]] = {}
        for name, agent in scope.grants:
            pairs.setdefault(name, set()).add(agent)
        names = set(pairs)
        if scope.everything:
            names |= listed | {name for kind, name in bindings if kind == "repo"}
        elif scope.office:
            names |= {name for name in listed if ("repo", name) not in bindings}
        reserved = {b.forge_id for (kind, _), b in bindings.items() if kind == "own"}
        reserved.add(self.anchor.repo_id)

        def locate(key: tuple[str, str]) -> Site | None:
            kind, name = key
            try:
                if kind == "policy":
                    return Site(name, "policy", self.repos.by_id(self.anchor.repo_id))
                if kind == "vault":
                    repo, obstacle = identity.own_repo(name, self.org, self.memory, self.repos)
                    owner = None if scope.everything else frozenset([name[len(VAULT_PREFIX) :]])
                    return Site(name, "vault", repo, owner, obstacle)
                repo, obstacle = identity.listed_repo(
                    name, self.org, self.memory, self.repos, reserved
                )
                agents = None if scope.everything else frozenset(pairs.get(name, ()))
                return Site(name, "listed", repo, agents, obstacle)
            except ForgeError as error:
                self.findings.append(Finding("failed", f"{name}: {error}", name))
                return None

        keys = [("listed", name) for name in sorted(names, key=lambda n: (n not in listed, n))]
        housed = self.agents if scope.everything else scope.agents
        keys += [("vault", vault_name(agent)) for agent in sorted(housed)]
        keys += [("policy", office.policy_repo.lower())] if scope.office else []
        located = each(locate, keys)
        sites = list(_once_each(site for site in located if site))
        if None in located:
            # A repo that could not be told apart must not be taken for one that grants nothing.
            reserved |= {bound.forge_id for bound in bindings.values()}
            known = {name for _, name in keys}
            reserved |= {repo.id for repo in self.all_repos if repo.name.lower() in known}
        else:
            reserved = set()
        seen = reserved | {site.repo.id for site in sites if site.repo}
        return sites + [
            Site(r.name.lower(), "other", r) for r in self.all_repos if r.id not in seen
        ]

    def _visit(self, site: Site) -> Site | None:
        repo = site.repo
        if repo is None or site.agents == frozenset():
            return site
        try:
            people = self.forge.collaborators(repo.full_name)
            agents = [user for user in people if user.id in self.agent_ids]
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
            return self._guarded(site, repo, [u for u in people if u.id not in self.agent_ids])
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
                site.kind == "policy" or repo.id in self.memory.kept or site.name in self._granted
            )
        if not needed or site.obstacle:
            return site
        rules = tuple(self.forge.rules(repo.full_name))
        if not repo.empty and [rule.name for rule in rules] == [repo.default_branch]:
            has_branch, effective = True, next(iter(rules), None)
        else:
            branch = self.anchor.branch if site.kind == "policy" else repo.default_branch
            has_branch, effective = effective_rule(
                self.forge, replace(repo, default_branch=branch), rules
            )
        if site.kind == "vault" and post:
            files = vault.files_for(site.name.removeprefix(VAULT_PREFIX), post.instructions)
            seeded = self.checked_vaults.get(repo.id) == (repo.stamp, files)
            if not seeded and (seeded := vault.is_seeded(self.forge, repo, files)) and repo.stamp:
                self.checked_vaults[repo.id] = repo.stamp, files
            teams = self._teams(repo) if self.scope.everything else ()
            return replace(
                site, guard=Guard(rules, effective, has_branch, teams=teams), seeded=seeded
            )
        writers = frozenset(
            user.login.lower()
            for user in humans
            if can_write(self.forge.level(repo.full_name, user.login))
        )
        return replace(site, guard=Guard(rules, effective, has_branch, writers, self._teams(repo)))

    @cached_property
    def _granted(self) -> set[str]:
        return {name for post in self.posts.values() for name in post.grants}

    def _teams(self, repo: Repo) -> tuple[TeamAccess, ...]:
        if not self.scope.everything:
            teams = self.forge.repo_teams(repo.full_name)
        elif isinstance(self._org_teams, ForgeError):
            raise self._org_teams
        else:
            teams = [team for team, ids in self._org_teams if ids is None or repo.id in ids]
        return tuple(map(self._access, teams))

    def _access(self, team: Team) -> TeamAccess:
        members = self.members(team.id)
        agents = frozenset(user.login.lower() for user in members if user.id in self.agent_ids)
        humans = frozenset(user.login.lower() for user in members) - agents
        return TeamAccess(team.name.lower(), team.level, humans, agents)

    def _outsiders(self) -> Iterator[Finding]:
        if not isinstance(self._org_teams, ForgeError):
            for team, _ in self._org_teams:
                for login in sorted(self._access(team).agents):
                    text = (
                        f"{login} is in the team {team.name} ({team.level}), "
                        "which the policy does not govern; remove it from the team"
                    )
                    yield Finding("notice", text)
        admins = sorted(u.login for u in self.all_users if u.admin and u.id != self.forge.me.id)
        if admins and self._granted:
            text = (
                f"site admins ({listing(admins, most=10)}) need a grant or a team "
                "to push or merge on the branches that policybot protects"
            )
            yield Finding("notice", text)


def _once_each(sites: Iterable[Site]) -> Iterator[Site]:
    """After a rename two names can stand for one repo. The first keeps it."""
    first: dict[int, str] = {}
    for site in sites:
        if site.repo and first.setdefault(site.repo.id, site.name) != site.name:
            twin = first[site.repo.id]
            yield replace(site, repo=None, obstacle=f"{site.name} and {twin} are the same repo")
        else:
            yield site
