"""Reads the part of GitHub that a scope names. Every read is conditional."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

from bot.errors import BotError
from bot.forge import names
from bot.forge.errors import ForgeError
from bot.forge.github import approvers_team, rulesets
from bot.forge.github.agents_app import AgentsApp
from bot.forge.github.client import protection
from bot.forge.github.client.files import GitHubFiles
from bot.forge.github.client.replies import ListedRulesetJson
from bot.forge.github.client.transport import NeedsPlanError
from bot.forge.github.earlier_readings import EarlierReadings
from bot.forge.github.repo_finder import RepoFinder, once_each
from bot.forge.github.rulesets import Ruleset
from bot.forge.github.state import Role, Seen, SeenPerson, SeenRepo, SeenTeam
from bot.forge.plans import NOT_GRANTED, PROTECTION, Finding
from bot.forge.records import StoredRecords, owners_of, people_of
from bot.forge.values import Repo, User
from bot.forge.vault_files import files_for
from bot.forge.wanted import Scope, Wanted
from bot.parallel import Progress, each, quietly
from policy_schema import Office
from policy_schema.model.layout import VAULT_PREFIX, vault_name

# From this many repos on, a list of all of them costs less than asking for each.
_MANY = 10
# A stamp counts whole seconds, so a fresh one may stay the same through another change.
_SETTLED_SECONDS = 10


class GitHubObserver:
    def __init__(
        self,
        forge: GitHubFiles,
        agents: AgentsApp,
        earlier: EarlierReadings,
        stored: StoredRecords,
        scope: Scope,
        opts_in: Callable[[str], bool],
    ) -> None:
        """It asks each question once, so that several plans start from the same reading."""
        self.forge, self.agents, self.earlier = forge, agents, earlier
        self.stored, self.scope, self.opts_in = stored, scope, opts_in
        self._many = scope.everything or len(scope.agents) + len(scope.grants) >= _MANY
        self._finder = RepoFinder(forge, stored)
        self._users = names.Lookup(cache(forge.user_by_id), cache(forge.user))
        self._rulesets_of, self._person = cache(self._read_rulesets), cache(self._read_person)
        self._lacks_plan = False

    def observe(self, wanted: Wanted, progress: Progress = quietly) -> Seen:
        office, forge, scope = wanted.office, self.forge, self.scope
        keys, written = self._keys(wanted), wanted.union()
        self._many |= len(keys) >= _MANY
        if self._many:
            self._finder.list_all()
        account, reach, trouble = self._agents_app
        findings = list(trouble)
        opted_in = frozenset(
            n for n, level in written.items() if level == "write" and self.opts_in(n)
        )

        def visit(key: tuple[Role, str]) -> SeenRepo | None:
            kind, name = key
            try:
                state = self._finder.locate(kind, name, office)
                if state.obstacle:
                    return state
                if kind == "vault" or (kind == "listed" and name in written):
                    state = replace(state, is_wanted=True, out_of_reach=reach(state.repo))
                state = self._with_contents(state, wanted)
            except ForgeError as error:
                findings.append(Finding("failed", f"{name}: {error}", name))
                return None
            try:
                return self._with_rulesets(state, name in opted_in)
            except ForgeError as error:
                findings.append(Finding("failed", f"{name}: {error}", name, PROTECTION))
                return state

        self._lacks_plan |= self._plan_has_no_rulesets(office)
        found = [state for state in each(visit, keys, progress, "Reading repos") if state]
        repos = once_each(found, office, self.stored)
        policy = next((state.repo for state in repos if state.kind == "policy"), None)
        on_server = forge.server_version is not None
        try:
            people, team = self._people(office, policy, on_server) if policy else ({}, None)
        except ForgeError as error:
            name, people, team = office.policy_repo.lower(), {}, None
            findings.append(Finding("failed", f"{name}: {error}", name, PROTECTION))
        return Seen(
            scope,
            self.stored,
            forge.app.about.id,
            on_server,
            account,
            tuple(repos),
            tuple(findings),
            people,
            team,
            opted_in,
            self._lacks_plan,
            self._is_unconfirmed(repos, opted_in, on_server),
        )

    def _plan_has_no_rulesets(self, office: Office) -> bool:
        """A private repo shows what the plan has, which a vault that is yet to be made cannot."""
        forge, finder, scope = self.forge, self._finder, self.scope
        name: str | None = f"{office.org}/{office.policy_repo}"
        # A review of grants alone is spared this look, since a granted repo shows it by itself.
        if scope.office or scope.agents:
            repo = finder.locate("policy", office.policy_repo.lower(), office).repo
            if repo and not repo.private:
                repo = next((other for other in finder.list_all().values() if other.private), None)
            name = repo.full_name if repo else None
        return name is not None and forge.rules_on(name, self.stored.branch) is None

    def _people(
        self, office: Office, policy: Repo, on_server: bool
    ) -> tuple[dict[str, SeenPerson], SeenTeam | None]:
        reviewing = owners_of(office).union(map(str.lower, office.approvers))
        logins = sorted(people_of(office))
        people = each(lambda n: self._person(n, policy if n in reviewing else None), logins)
        team = approvers_team.read(self.forge, policy) if on_server else None
        return dict(zip(logins, people, strict=True)), team

    def _keys(self, wanted: Wanted) -> list[tuple[Role, str]]:
        scope, office = self.scope, wanted.office
        listed = {name.lower() for name in office.repos}
        bound = {name for kind, name in self.stored.bindings if kind == "repo"}
        visited = {name for name, _ in scope.grants}
        visited |= listed | bound if scope.everything else listed ^ bound if scope.office else set()
        housed = wanted.policy.agents if scope.everything else scope.agents
        keys: list[tuple[Role, str]] = [("policy", office.policy_repo.lower())] * scope.office
        keys += [("listed", name) for name in sorted(visited, key=lambda n: (n not in bound, n))]
        active = (
            agent for agent in sorted(housed) if wanted.is_active(agent) and office.by_gateway
        )
        return keys + [("vault", vault_name(agent)) for agent in active]

    @cached_property
    def _agents_app(self) -> tuple[User | None, Callable[[Repo | None], str | None], list[Finding]]:
        try:
            return self.agents.user, self.agents.reach(many=self._many), []
        except BotError as error:
            passing = isinstance(error, ForgeError) and error.transient
            text = f"agents cannot reach GitHub: {error}"
            found = Finding("failed" if passing else "withheld", text, agent=NOT_GRANTED)
            return None, lambda repo: None, [found]

    def _with_contents(self, state: SeenRepo, wanted: Wanted) -> SeenRepo:
        forge, repo, branch = self.forge, state.repo, self.stored.branch
        if repo and state.kind == "vault":
            agent = state.name.removeprefix(VAULT_PREFIX)
            files = files_for(agent, wanted.policy.agents[agent].instructions)
            stamp = repo.stamp and (repo.stamp, repo.default_branch, hash(tuple(files.values())))
            right = self.earlier.unless_changed(
                repo.id, stamp, lambda: forge.holds(repo.full_name, repo.default_branch, files)
            )
            return replace(state, files_right=right)
        if repo and state.kind == "policy":
            state = replace(state, has_merge_queue=forge.has_merge_queue(repo.full_name, branch))
            if repo.default_branch != branch and not forge.tip_in_git(repo.full_name, branch):
                text = (
                    f"{repo.name} no longer has the branch {branch}, so nothing is reviewed; "
                    f"`policybot trust` follows it to {repo.default_branch}"
                )
                return replace(state, obstacle=text)
        return state

    def _with_rulesets(self, state: SeenRepo, opted_in: bool) -> SeenRepo:
        repo = state.repo
        if self._lacks_plan and (repo is None or repo.private):
            return state
        if repo is None:
            return replace(state, rulesets={})
        if state.kind == "listed" and not opted_in and repo.id not in self.stored.rules:
            return state
        return replace(state, rulesets=self._rulesets_of(repo, state.kind == "policy"))

    def _read_rulesets(self, repo: Repo, afresh: bool) -> dict[str, Ruleset] | None:
        rest, now = self.forge.rest, self.forge.http.clock.now()

        def whole(listed: ListedRulesetJson) -> Ruleset:
            at = listed.updated_at
            settled = not afresh and at and now - at.timestamp() > _SETTLED_SECONDS
            return self.earlier.unless_changed(
                (repo.id, listed.id),
                at if settled else None,
                lambda: protection.read(rest, repo.full_name, listed.id),
            )

        try:
            listed = protection.listed(rest, repo.full_name)
        except NeedsPlanError:
            self._lacks_plan = True
            return None
        # One of the bot's own is held by its id, whatever it is called now.
        ours = {r.created: name for name, r in self.stored.rules.get(repo.id, {}).items()}
        chosen = {r.name: r for r in listed if r.name in rulesets.NAMES and r.id not in ours}
        chosen |= {ours[r.id]: r for r in listed if r.id in ours}
        return {name: whole(found) for name, found in chosen.items()}

    def _read_person(self, login: str, policy: Repo | None) -> SeenPerson:
        user = names.person(login, self.stored, self._users)
        if user is None or policy is None:
            return SeenPerson(user)
        is_member = self.forge.role_in_org(user.login) is not None
        level = self.forge.level(policy.full_name, user.login)
        # Everyone can read a public repo, but a stranger's review does not count.
        stranger = level == "read" and not self.forge.may_sign_in(policy.full_name, user)
        return SeenPerson(user, is_member, "none" if stranger else level)

    def _is_unconfirmed(
        self, repos: list[SeenRepo], opted_in: frozenset[str], on_server: bool
    ) -> bool:
        """Whether a role's bypass lets an App past is the same everywhere, so one repo is asked."""
        wanted = rulesets.people_only(on_server=on_server)
        for state in repos:
            found = (state.rulesets or {}).get(wanted.name)
            usable = state.name in opted_in and not state.out_of_reach and wanted.is_met_by(found)
            if usable and state.repo and found:
                return not self.agents.is_bound_by(state.repo, found.id or 0)
        return False
