"""What the policy asks of the forge, and which part of the forge a change touches. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from bot.forge.records import owners_of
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
    by_gateway: bool = False


@dataclass(frozen=True)
class Wanted:
    """A policy with what stands on top of it for now: who holds what at this moment."""

    policy: Policy
    suspended: frozenset[str] = frozenset()
    windows: Mapping[str, frozenset[Power]] = field(default_factory=dict)
    # By (repo, agent): what the tip of main leaves of a grant, while main is still being judged.
    reduced: Mapping[tuple[str, str], Literal["read"] | None] = field(default_factory=dict)
    # By agent: the tools of other MCP servers that the tip of main takes away meanwhile.
    lost_tools: Mapping[str, frozenset[Power]] = field(default_factory=dict)

    @property
    def office(self) -> Office:
        return self.policy.office

    def is_active(self, agent: str) -> bool:
        personnel = self.policy.agents.get(agent)
        return personnel is not None and personnel.active and agent not in self.suspended

    def status(self, agent: str) -> str:
        personnel = self.policy.agents.get(agent)
        if personnel is None:
            return "not hired"
        return "suspended" if personnel.active and agent in self.suspended else personnel.status

    def powers(self, agent: str) -> frozenset[Power]:
        if not self.is_active(agent):
            return frozenset()
        held = effective(self.policy.agents[agent], self.office, self.windows.get(agent, ()))
        return held - self.lost_tools[agent] if agent in self.lost_tools else held

    def access_of(self, agent: str) -> AgentAccess | None:
        if not self.is_active(agent):
            return None
        grants = {repo.lower(): level for repo, level in forge_grants(self.powers(agent)).items()}
        return AgentAccess(
            account_name(self.office, agent).lower(),
            agent in self.office.adopt,
            self.policy.agents[agent].instructions,
            {
                repo: left
                for repo, level in grants.items()
                if (left := self.reduced.get((repo, agent), level))
            },
            self.office.by_gateway,
        )

    def access_by_agent(self, agents: Iterable[str]) -> dict[str, AgentAccess]:
        return {agent: access for agent in sorted(agents) if (access := self.access_of(agent))}

    def union(self) -> dict[str, Access]:
        """By repo, the most that any active agent has: what an account that they share holds."""
        most: dict[str, Access] = {}
        for access in self.access_by_agent(self.policy.agents).values():
            most |= {r: level for r, level in access.grants.items() if most.get(r) != "write"}
        return most

    def under(self, policy: Policy) -> "Wanted":
        """The same suspensions and windows, on top of another policy."""
        return Wanted(policy, self.suspended, self.windows)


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

    @property
    def all_agents(self) -> set[str]:
        return {*self.agents, *(agent for _, agent in self.grants)}

    def meets(self, other: "Scope") -> bool:
        """Whether a write within one could change what a visit to the other finds."""
        ours, theirs = ({repo for repo, _ in scope.grants} for scope in (self, other))
        return bool(
            self.everything
            or other.everything
            or (self.office and other.office)
            or ours & theirs
            or self.all_agents & other.all_agents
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


def touched(before: Wanted, after: Wanted, *, shared: bool = False) -> Scope:
    """Agents with a `shared` account have no login of their own, and no grant but on `gateway`."""
    agents, grants = set(), set()
    for agent in maybe_changed(before, after):
        old, new = before.access_of(agent), after.access_of(agent)
        if old is None or new is None:
            moved = old != new
        elif shared:
            moved = before.office.by_gateway != after.office.by_gateway
        else:
            moved = old.login != new.login
        if moved or (old and new and old.instructions != new.instructions):
            agents.add(agent)
        elif new and after.office.by_gateway and not before.office.by_gateway:
            agents.add(agent)  # Its account loses its tokens and keys, and its vault Actions.
        had, has = (access.grants if access else {} for access in (old, new))
        grants |= {(r, agent) for r in {*had, *has} if moved or had.get(r) != has.get(r)}
    was, now = before.office, after.office
    office = (was.approvers, was.leads, was.repos) != (now.approvers, now.leads, now.repos)
    office |= owners_of(was) != owners_of(now)
    return Scope(frozenset(agents), frozenset(grants), office)


def maybe_changed(before: Wanted, after: Wanted) -> set[str]:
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
