"""`AccessControl` on GitHub: vaults, the policy repo and rulesets. The gateway does the rest."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from bot.forge import binding, names
from bot.forge.github import planner, reading, rulesets
from bot.forge.github.agents_app import AgentsApp
from bot.forge.github.client.files import GitHubFiles
from bot.forge.github.earlier_readings import EarlierReadings
from bot.forge.github.observe import GitHubObserver
from bot.forge.github.plan_rulesets import ours
from bot.forge.github.state import Seen
from bot.forge.github.wording import WORDING
from bot.forge.github.writes import GitHubWriter
from bot.forge.plans import Outcome, Plan
from bot.forge.readings import ForgeReading
from bot.forge.values import Checks, Repo, User
from bot.forge.wanted import EVERYTHING, Scope, Wanted
from bot.parallel import Progress
from bot.store import Session, Store, bindings, machine_account, records, rules
from policy_schema import Office, Policy


@dataclass(frozen=True, kw_only=True)
class GitHubPlan(Plan):
    office: Office
    seen: Seen


class GitHubAccess:
    gives_grants = False

    def __init__(
        self, forge: GitHubFiles, agents: AgentsApp, store: Store, opted_in: Collection[str]
    ) -> None:
        """`opted_in` names the granted repos that get a ruleset, or holds "*" for all."""
        self._forge, self._agents, self._store = forge, agents, store
        self._opted_in = frozenset(map(str.lower, opted_in))
        self._earlier = EarlierReadings(forge.http.clock)

    def protects(self, repo: str) -> bool:
        return not self._opted_in.isdisjoint(("*", repo.lower()))

    def plan(self, wanted: Wanted, scope: Scope, progress: Progress) -> GitHubPlan:
        seen = self._observer(scope).observe(wanted, progress)
        planned = planner.plan(wanted, seen)
        return GitHubPlan(planned.actions, planned.findings, office=wanted.office, seen=seen)

    def compare(self, before: Wanted, after: Wanted, scope: Scope) -> tuple[Plan, Plan]:
        observer = self._observer(scope)
        due, coming = (planner.plan(wanted, observer.observe(wanted)) for wanted in (before, after))
        return due, coming

    def apply(self, plan: Plan, overtaken: Callable[[], bool], progress: Progress) -> Outcome:
        assert isinstance(plan, GitHubPlan)
        seen = plan.seen
        with self._store.begin() as session:
            if seen.agents:
                # It loses nothing by this, so another App takes its place without `trust`.
                machine_account.keep(session, seen.agents, WORDING.shared)
            _bind_repos(session, seen)
            people = {login: person.user for login, person in seen.people.items()}
            binding.bind_people(session, seen.stored, people)
        outcome = GitHubWriter(self._forge, self._agents, self._store, overtaken).run(
            plan, progress
        )
        if not outcome.failed and not outcome.overtaken:
            visited = (state.name for state in seen.repos if state.kind == "listed")
            with self._store.begin() as session:
                binding.forget_unnamed(session, plan.office, visited)
        return outcome

    def reading(self, plan: Plan, outcome: Outcome) -> ForgeReading:
        assert isinstance(plan, GitHubPlan)
        return reading.after(plan.office, plan.seen, outcome.done)

    def take_away(self, wanted: Wanted, scope: Scope) -> Outcome:
        """Agents hold no token and no grant, so a revocation needs nothing of GitHub."""
        return Outcome()

    def own_repo(self, org: str, name: str, description: str) -> Repo | str:
        forge, likely = self._forge, f"{org}/{name}"
        repos = names.Lookup(
            lambda repo_id: forge.repo_by_id(repo_id, likely), lambda _: forge.repo(likely)
        )
        return binding.find_or_create(forge, self._store, repos, org, name, description)

    def machine_to_bind(self, policy: Policy) -> tuple[User, list[str]] | None:
        return None

    def machine_to_leave(self, policy: Policy) -> list[str] | None:
        return None

    def recognise_protection(self, wanted: Wanted) -> None:
        """By their names and rules, in the repos where the bot would keep one."""
        seen = self._observer(EVERYTHING).observe(wanted)
        with self._store.begin() as session:
            for state in seen.repos:
                for name, found in (state.rulesets or {}).items():
                    if state.repo and rulesets.looks_like_ours(found):
                        rules.save(session, state.repo.id, name, rulesets.record_of(found))

    def check_agents(self, policy: Policy) -> Checks:
        """An App is in no team."""
        return iter(())

    def _observer(self, scope: Scope) -> GitHubObserver:
        with self._store.begin() as session:
            stored = records.load(session)
        return GitHubObserver(
            self._forge, self._agents, self._earlier, stored, scope, self.protects
        )


def _bind_repos(session: Session, seen: Seen) -> None:
    """The gateway admits agents to whatever a name is bound to, so this is the grant."""
    bindings.forget(session, "repo", {s.name for s in seen.repos if s.is_second_name})
    for state in seen.repos:
        if state.repo is None or state.obstacle:
            continue
        binding.bind_repo(session, seen.stored, state.kind, state.name, state.repo)
        for name, record in seen.stored.rules.get(state.repo.id, {}).items():
            if record.created is None and (found := ours(state, name, seen)):
                rules.save(session, state.repo.id, name, rulesets.record_of(found))
