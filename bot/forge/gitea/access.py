"""`AccessControl` on Gitea: collaborator grants, behind branch rules with allowlists.

It observes through a reader, plans with a pure function, and applies that plan.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

from bot.errors import BotError
from bot.forge.binding import find_or_create
from bot.forge.gitea import checks, reading, remember
from bot.forge.gitea.apply import Applier
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.writer import Forge
from bot.forge.gitea.machine import NOT_SET, MachineFinder, on_leaving, on_taking_over, org_owners
from bot.forge.gitea.observe import Observer, RemovalObserver
from bot.forge.gitea.org import repo_lookup
from bot.forge.gitea.planner import names, sharing
from bot.forge.gitea.planner.plan import plan
from bot.forge.gitea.planner.state import Machine, Observed
from bot.forge.gitea.shared_identity import SharedIdentity
from bot.forge.gitea.writes import Writer
from bot.forge.identity import Identity
from bot.forge.plans import PROTECTION, REVOKE, Lock, Outcome, Plan
from bot.forge.readings import ForgeReading
from bot.forge.records import FORMER_MACHINE, MACHINE, Bound, StoredRecords
from bot.forge.values import Checks, Repo, User
from bot.forge.wanted import EVERYTHING, Scope, Wanted
from bot.parallel import Progress, quietly
from bot.store import Store, accounts, bindings, machine_account, records
from policy_schema import Office, Policy

_READS = (
    "user user_by_id repo repo_by_id collaborators level rules branch tree repo_teams team_members "
    "tag_rules protected_branches has_workflows"
)


@dataclass(frozen=True, kw_only=True)
class GiteaPlan(Plan):
    office: Office
    observed: Observed


class GiteaAccess:
    gives_grants = True

    def __init__(self, forge: Forge, store: Store, identity: Identity) -> None:
        self._forge, self._store, self._identity = forge, store, identity

    def protects(self, repo: str) -> bool:
        return True

    def plan(self, wanted: Wanted, scope: Scope, progress: Progress) -> GiteaPlan:
        stored = self._stored()
        machine = self._machine(wanted.office, stored)
        scope = _widened(scope, wanted, stored, machine)
        # A merge's review has told of its side effects already.
        unreviewed = scope.everything or not scope.all_agents.isdisjoint(wanted.windows)
        observer = Observer(self._forge, wanted, stored, scope, machine, side_effects=unreviewed)
        observed = observer.observe(progress)
        remember.vault_checks(self._store, observed)
        planned = plan(wanted, observed)
        return GiteaPlan(planned.actions, planned.findings, office=wanted.office, observed=observed)

    def compare(self, before: Wanted, after: Wanted, scope: Scope) -> tuple[Plan, Plan]:
        reader, stored = _snapshot(self._forge), self._stored()
        machine = self._machine(before.office, stored)
        coming, due = (
            plan(wanted, Observer(reader, wanted, stored, scope, machine).observe())
            for wanted in (after, before)
        )
        return due, coming

    def apply(self, plan: Plan, overtaken: Callable[[], bool], progress: Progress) -> Outcome:
        assert isinstance(plan, GiteaPlan)
        with self._store.begin() as session:
            remember.bind_new(session, plan.observed)
        outcome = self._applier(plan.office, overtaken).run(plan, progress)
        if not outcome.failed and not outcome.overtaken:
            with self._store.begin() as session:
                remember.forget_old(session, plan.office, plan.observed)
        return outcome

    def reading(self, plan: Plan, outcome: Outcome) -> ForgeReading:
        assert isinstance(plan, GiteaPlan)
        return reading.after(plan.observed, plan.actions, outcome)

    def take_away(self, wanted: Wanted, scope: Scope) -> Outcome:
        stored = self._stored()
        machine = self._machine(wanted.office, stored, may_take_over=False)
        scope = _widened(scope, wanted, stored, machine)
        observed = RemovalObserver(self._forge, wanted, stored, scope, machine).observe()
        actions = tuple(a for a in plan(wanted, observed).actions if a.phase == REVOKE)
        failed = tuple(f for f in observed.findings if f.kind == "failed" and f.agent != PROTECTION)
        if any(isinstance(action, Lock) for action in actions):
            with self._store.begin() as session:
                remember.bind_new(session, replace(observed, repos=(), machine=None))
        notices = tuple(sharing.left_unlocked(observed, actions))
        return self._applier(wanted.office, lambda: False).run(Plan(actions, failed + notices))

    def own_repo(self, org: str, name: str, description: str) -> Repo | str:
        repos = repo_lookup(self._forge, org)
        return find_or_create(self._forge, self._store, repos, org, name, description)

    def machine_to_bind(self, policy: Policy) -> tuple[User, list[str]] | None:
        if not isinstance(self._identity, SharedIdentity):
            return None
        with self._store.begin() as session:
            finder = self._identity.finder(policy.office, bindings.every(session))
        machine = finder.find(self._identity.token_holder, may_take_over=False)
        if machine.waiting is None or finder.barred(machine.waiting):
            return None
        replaced = [on_leaving(self._forge, policy.office.org, user) for user in machine.left]
        changes = on_taking_over(self._forge, Wanted(policy), machine.waiting)
        return machine.waiting, [*changes, *replaced]

    def machine_to_leave(self, policy: Policy) -> list[str] | None:
        forge, office = self._forge, policy.office
        with self._store.begin() as session:
            known = bindings.every(session)
        on_record = any(kind == MACHINE for kind, _ in known)
        if self._identity.is_shared or not (on_record and forge.me.admin):
            return None
        left = self._finder(office, known).left(MACHINE, FORMER_MACHINE)
        return [on_leaving(forge, office.org, user) for user in left]

    def recognise_protection(self, wanted: Wanted) -> None:
        observed = self.plan(wanted, EVERYTHING, quietly).observed
        with self._store.begin() as session:
            remember.recognise_allowlists(session, observed)

    def check_agents(self, policy: Policy) -> Checks:
        with self._store.begin() as session:
            known = accounts.every(session)
        return checks.agents_in_teams(self._forge, policy, known)

    def _machine(
        self, office: Office, stored: StoredRecords, *, may_take_over: bool = True
    ) -> Machine | None:
        identity, forge = self._identity, self._forge
        if isinstance(identity, SharedIdentity):
            finder = identity.finder(office, stored.bindings)
            machine = finder.find(identity.token_holder, may_take_over=may_take_over)
            if machine.replaced is None:
                return machine
            with self._store.begin() as session:
                return replace(machine, given=machine_account.given(session))
        kinds = {kind for kind, _ in stored.bindings}
        if kinds.isdisjoint((MACHINE, FORMER_MACHINE)):
            return None
        finder = self._finder(office, stored.bindings)
        if forge.me.admin and MACHINE not in kinds:
            return Machine(None, finder.left(FORMER_MACHINE), in_use=False)
        # The variable may only have been left out of one command, so `trust` moves an office back.
        return finder.find(_no_token, may_take_over=False)

    def _finder(self, office: Office, known: Mapping[tuple[str, str], Bound]) -> MachineFinder:
        owners = cache(partial(org_owners, self._forge, office.org))
        return MachineFinder(self._forge, office, known, owners)

    def _stored(self) -> StoredRecords:
        with self._store.begin() as session:
            return records.load(session)

    def _applier(self, office: Office, overtaken: Callable[[], bool]) -> Applier:
        writer = Writer(self._forge, self._store, self._identity, office.org)
        return Applier(writer, self._store, overtaken)


def _no_token() -> User:
    raise BotError(NOT_SET)


def _widened(scope: Scope, wanted: Wanted, stored: StoredRecords, machine: Machine | None) -> Scope:
    if machine and machine.in_use:
        return sharing.with_other_names(scope, wanted, stored)
    return names.with_successors(scope, wanted, stored)


def _snapshot(forge: ForgeReader) -> ForgeReader:
    """A reader that asks each question once, so both plans start from the same forge."""
    reader = ForgeReader(forge.http)
    reader.me, reader.version = forge.me, forge.version
    for name in _READS.split():
        setattr(reader, name, cache(getattr(reader, name)))
    return reader
