"""What the policy asks of the forge, and which part of the forge a change touches. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from policy_schema import Office, Policy, Power
from policy_schema.catalog import Access
from policy_schema.catalog.powers import effective, forge_grants
from policy_schema.model.agent_names import account_name


@dataclass(frozen=True)
class AgentAccess:
    """What one active agent has on the forge."""

    login: str
    adopted: bool
    instructions: str
    # By the repo's name in office.yaml, lower-cased.
    grants: Mapping[str, Access]


@dataclass(frozen=True)
class Wanted:
    policy: Policy
    suspended: frozenset[str] = frozenset()
    windows: Mapping[str, frozenset[Power]] = field(default_factory=dict)

    @property
    def office(self) -> Office:
        return self.policy.office

    def access_of(self, agent: str) -> AgentAccess | None:
        personnel = self.policy.agents.get(agent)
        if personnel is None or not personnel.active or agent in self.suspended:
            return None
        grants = forge_grants(effective(personnel, self.office, self.windows.get(agent, ())))
        return AgentAccess(
            account_name(self.office, agent).lower(),
            agent in self.office.adopt,
            personnel.instructions,
            {repo.lower(): level for repo, level in grants.items()},
        )

    def access_by_agent(self, agents: Iterable[str]) -> dict[str, AgentAccess]:
        return {agent: access for agent in sorted(agents) if (access := self.access_of(agent))}


@dataclass(frozen=True)
class Scope:
    """A part of the forge to visit."""

    # Agents whose account and vault are visited.
    agents: frozenset[str] = frozenset()
    # (repo, agent) pairs.
    grants: frozenset[tuple[str, str]] = frozenset()
    # The policy repo, and the names in `repos`.
    office: bool = False
    everything: bool = False

    def __bool__(self) -> bool:
        return bool(self.agents or self.grants or self.office or self.everything)

    def __or__(self, other: "Scope") -> "Scope":
        return Scope(
            self.agents | other.agents,
            self.grants | other.grants,
            self.office or other.office,
            self.everything or other.everything,
        )

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "agents": sorted(self.agents), "grants": sorted(self.grants)}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "Scope":
        grants = frozenset((repo, agent) for repo, agent in data["grants"])
        return Scope(frozenset(data["agents"]), grants, data["office"], data["everything"])


EVERYTHING = Scope(office=True, everything=True)


class Window(Protocol):
    @property
    def agent(self) -> str: ...
    @property
    def powers(self) -> list[list[str]]: ...


def grants_of(*windows: Window) -> Scope:
    pairs = (
        (repo.lower(), window.agent)
        for window in windows
        for repo in forge_grants(frozenset(Power(*power) for power in window.powers))
    )
    return Scope(grants=frozenset(pairs))


def touched(before: Wanted, after: Wanted) -> Scope:
    agents, grants = set(), set()
    for agent in _maybe_changed(before, after):
        old, new = before.access_of(agent), after.access_of(agent)
        moved = old is None or new is None or old.login != new.login
        if old != new and (moved or (old and new and old.instructions != new.instructions)):
            agents.add(agent)
        had, has = (access.grants if access else {} for access in (old, new))
        grants |= {(r, agent) for r in {*had, *has} if moved or had.get(r) != has.get(r)}
    was, in_force = before.office, after.office
    office = (was.approvers, was.leads, was.repos) != (
        in_force.approvers,
        in_force.leads,
        in_force.repos,
    )
    return Scope(frozenset(agents), frozenset(grants), office)


def _maybe_changed(before: Wanted, after: Wanted) -> set[str]:
    old, new = before.policy.agents, after.policy.agents
    if before.office != after.office:
        return {*old, *new}
    return {
        *(old.keys() - new.keys()),
        *(
            agent
            for agent in new
            if old.get(agent) is not new[agent] and old.get(agent) != new[agent]
        ),
        *(before.suspended ^ after.suspended),
        *before.windows,
        *after.windows,
    }
