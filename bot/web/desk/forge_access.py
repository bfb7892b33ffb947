"""What an agent has on a repo: what the policy gives, beside what the forge was last seen to give.

It asks the forge nothing. A stop writes no reading, so whatever a chore has yet to follow counts as
changing until a pass has read it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Literal

from bot.forge.readings import SHARED, AccountReading, AccountState, Direct, RepoReading
from bot.forge.values import Level
from bot.store import Session, chores, readings
from bot.store.current import InForce
from bot.store.readings import Checked
from policy_schema.catalog.powers import forge_grants, has
from policy_schema.model.layout import VAULT_PREFIX, vault_name

RANK: dict[Direct, int] = {"none": 0, "read": 1, "some": 1, "write": 2, "admin": 3}
_AUDIENCES = {
    "anyone": "the repo is public",
    "signed in": "the repo is open to all who sign in",
    "members": "the repo is open to the org's members",
}


@dataclass(frozen=True)
class Route:
    kind: Literal["grant", "team", "visibility", "site admin"]
    level: Direct
    text: str


@dataclass(frozen=True)
class ShownAccess:
    given: Level = "none"
    # None if it is not known.
    level: Direct | None = None
    routes: tuple[Route, ...] = ()
    # What keeps the account from using its routes.
    stopped: AccountState | None = None
    read_only: bool = False
    checked: datetime | None = None
    # `level` is from before a change that no pass has read yet.
    changing: bool = False

    @property
    def verdict(self) -> str:
        if self.changing or self.level is None:
            return "changing" if self.changing else "unchecked"
        if RANK[self.level] != RANK[self.given]:
            more = "public" if self.is_only_visible else "more"
            return more if RANK[self.level] > RANK[self.given] else "less"
        return "same"

    @property
    def is_only_visible(self) -> bool:
        routes = (r for r in self.routes if not self.stopped or r.kind == "visibility")
        return {route.kind for route in routes} == {"visibility"}

    @property
    def is_held(self) -> bool:
        """Whether the policy or the forge names the agent, if only in a team."""
        return self.given != "none" or any(route.kind != "visibility" for route in self.routes)


class ForgeAccess:
    def __init__(self, session: Session, in_force: InForce, *, shared: bool) -> None:
        self.shared, self._in_force, self.kept = shared, in_force, readings.load(session)
        # By name in lower case.
        self.listed = {name.lower(): name for name in in_force.office.repos}
        self._chores: dict[str | tuple[str, str] | None, int] = {}
        for chore in sorted(chores.every(session), key=lambda chore: chore.id):
            part = chore.part
            keys = (*part.agents, *part.grants, *[None] * part.everything)
            self._chores |= dict.fromkeys(keys, chore.id)
        self._teams = _index((m, n) for n, team in self.kept.teams.items() for m in team.logins)
        self._repos = _index((t, n) for n, r in self.kept.repos.items() for t in r.teams or ())
        self._grants = _index(pair for pair, level in self.kept.grants.items() if level != "none")
        self._given = cache(self._given_to)

    def is_vault(self, repo: str) -> bool:
        return repo.startswith(VAULT_PREFIX) and repo not in self.listed

    def repo_called(self, name: str) -> str:
        """The policy keeps its name for a repo that was renamed on the forge."""
        if name in self.listed or name in self.kept.repos:
            return name
        repos = self.kept.repos.items()
        return next((key for key, repo in repos if (repo.called or "").lower() == name), name)

    def account(self, agent: str) -> AccountReading | None:
        return self.kept.accounts.get(self._holder(agent))

    def departed(self) -> list[str]:
        """Agents that have left the policy, and whose accounts were not seen to be closed."""
        accounts, staff = self.kept.accounts, self._in_force.policy.agents
        # Another agent may have adopted the account since.
        taken = {account.login for agent, account in accounts.items() if agent in staff}
        return [
            agent
            for agent in sorted(accounts.keys() - staff.keys() - {SHARED})
            if accounts[agent].state in ("open", None) and accounts[agent].login not in taken
        ]

    def stopped(self, agent: str) -> AccountState | None:
        """What was last seen to keep it from the forge, unless that is being changed."""
        account = self.account(agent)
        seen = self.kept.checked.get(self._holder(agent))
        if account is None or account.state == "open" or self._is_newer(agent, seen):
            return None
        return account.state

    def repos_of(self, agent: str) -> set[str]:
        """Those that it may hold, without those that are merely visible."""
        given = set(self._given(agent))
        return given if self.shared else given | self.reached_by(self.account(agent))

    def reached_by(self, account: AccountReading | None) -> set[str]:
        if account is None or account.admin:
            return set(self.kept.repos) if account else set()
        by_team = (self._repos.get(team, ()) for team in self._teams.get(account.login, ()))
        return set(self._grants.get(account.login, ())).union(*by_team)

    def of(self, agent: str, repo: str) -> ShownAccess:
        given = self._given(agent).get(repo, "none")
        if self.shared and given == "none":
            return ShownAccess(level="none")
        holder, account = self._holder(agent), self.account(agent)
        access = replace(self.of_account(holder, repo), given=given)
        if self.shared and access.level and RANK[access.level] > RANK[given]:
            access = replace(access, level=given)
        pair = self.kept.checked.get((account.login, repo)) if account else None
        # A chore for an agent is about its account and its vault.
        own = pair if repo == vault_name(agent) else self.kept.checked.get(holder)
        changing = self._is_newer((repo, agent), pair) or self._is_newer(agent, own)
        return replace(access, changing=changing and access.is_held)

    def of_account(self, holder: str, repo: str) -> ShownAccess:
        kept = self.kept
        account, state = kept.accounts.get(holder), kept.repos.get(repo)
        if account is None or account.state is None:
            return ShownAccess()
        pair = account.login, repo
        swept = account.complete and state and state.complete
        direct = kept.grants.get(pair, "none" if swept else None)
        routes = tuple(self._routes(account, state, direct)) if state else ()
        if account.state != "open":
            public = state and state.audience == "anyone" and not self.shared
            at = kept.checked[holder].at
            level: Direct = "read" if public else "none"
            return ShownAccess(level=level, routes=routes, stopped=account.state, checked=at)
        # Only a sweep looks at a repo that has taken the name of one that is gone.
        if state is None or not (state.called or state.complete):
            return ShownAccess()
        # A team could turn any less into write.
        if direct is None or (state.teams is None and direct != "write"):
            return ShownAccess(routes=routes)
        # "some" ranks as read, and says more.
        level = max((r.level for r in routes), key=lambda v: (RANK[v], v), default="none")
        read_only = state.read_only and RANK[level] > RANK["read"]
        checked = kept.checked.get(pair) or kept.swept or kept.checked[holder]
        level = "read" if read_only else level
        return ShownAccess(level=level, routes=routes, read_only=read_only, checked=checked.at)

    def _holder(self, agent: str) -> str:
        return SHARED if self.shared else agent

    def _routes(
        self, account: AccountReading, repo: RepoReading, direct: Direct | None
    ) -> Iterable[Route]:
        if account.admin:
            yield Route("site admin", "admin", "site admin")
        if direct and direct != "none":
            yield Route("grant", direct, "direct grant")
        joined = self._teams.get(account.login, set())
        for name in sorted(joined.intersection(repo.teams or ())):
            if (level := self.kept.teams[name].level) != "none":
                yield Route("team", level, f"team {name}")
        insider = not account.restricted and (repo.audience == "signed in" or joined)
        if repo.audience and (repo.audience == "anyone" or insider):
            yield Route("visibility", "read", _AUDIENCES[repo.audience])

    def _is_newer(self, key: str | tuple[str, str], checked: Checked | None) -> bool:
        """Whether a chore for this part has come since it was read."""
        seen = max((each.chore for each in (checked, self.kept.swept) if each), default=0)
        return max(self._chores.get(key, 0), self._chores.get(None, 0)) > seen

    def _given_to(self, agent: str) -> dict[str, Level]:
        if not self._in_force.is_active(agent):
            return {}
        powers = self._in_force.powers(agent)
        given: dict[str, Level] = {r.lower(): level for r, level in forge_grants(powers).items()}
        # An account of its own always has write there. Only its tokens and the gateway narrow that.
        pushes = not self.shared or has(powers, "vault.write")
        given[vault_name(agent)] = "write" if pushes else "read"
        return given


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for key, value in pairs:
        found.setdefault(key, set()).add(value)
    return found
