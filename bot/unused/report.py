"""The powers that agents have not used, and those of which that is not known."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from bot.clock import now, stamp
from bot.context import Bot
from bot.last_use import LastUse
from bot.store import current, use_notes, uses
from bot.unused.judging import Idle, Period, idle_powers
from bot.unused.periods import periods
from policy_schema import Policy, Power
from policy_schema.catalog.powers import holds
from policy_schema.model.policy import line_key, source_of
from policy_schema.read.definitions import vocabulary


@dataclass(frozen=True)
class IdlePower:
    agent: str
    idle: Idle
    file: str
    line: int | None
    # The role and the group that it comes through, such as "role engineer".
    via: tuple[str, ...]
    # Of the other agents that have it through one of those: who used it, and who may have.
    used_by: list[str] = field(default_factory=list)
    unknown_for: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        idle = self.idle
        narrow_to = "forge.read" if idle.keeps_read else None
        return {
            "agent": self.agent,
            "capability": idle.power.capability,
            "target": idle.power.target,
            "last_used": stamp(idle.last_used),
            "last_read": stamp(idle.last_read),
            **({"reason": idle.reason} if idle.reason else {"narrow_to": narrow_to}),
            "file": self.file,
            "line": self.line,
            "via": ", ".join(self.via) or None,
            "used_by": self.used_by,
            "unknown_for": self.unknown_for,
        }


@dataclass(frozen=True)
class UnusedReport:
    days: float
    since: datetime
    until: datetime
    # The step of main that it speaks of.
    step: int
    periods: Mapping[str, Period]
    used: Mapping[str, LastUse]
    unused: list[IdlePower]
    unknown: list[IdlePower]

    def as_json(self) -> dict[str, Any]:
        return {
            "unused": [each.as_json() for each in self.unused],
            "unknown": [each.as_json() for each in self.unknown],
            "since": stamp(self.since),
            "until": stamp(self.until),
        }


def report(bot: Bot, days: float) -> UnusedReport:
    until = now()
    since = until - timedelta(days=days)
    with bot.store.begin() as session:
        in_force = current.load(session)
        each = periods(session, in_force, since, until)
    # Last, so that a use during a long walk through the history still counts.
    noted = _last_uses(bot, since, until)
    used = {agent: LastUse(noted.get(agent, {})) for agent in each}
    policy, found = in_force.policy, []
    for agent, period in each.items():
        for idle in idle_powers(period, used[agent]):
            file, line, _ = source_of(policy, agent, idle.power)
            found.append(IdlePower(agent, idle, file, line, _via(policy, agent, idle.power)))
    _add_colleagues(policy, found, each, used)
    unused = [power for power in found if not power.idle.reason]
    unknown = [power for power in found if power.idle.reason]
    return UnusedReport(days, since, until, in_force.step, each, used, unused, unknown)


def _last_uses(bot: Bot, since: datetime, until: datetime) -> dict[str, dict[Power, datetime]]:
    """In a period of seconds, a power's only use can be a repeat that is not written yet."""
    with bot.store.begin() as session:
        noted = uses.last(session)
    times = (at for theirs in noted.values() for at in theirs.values())
    if not any(at < since and use_notes.may_be_outdated(at, until) for at in times):
        return noted
    use_notes.wait_until_written(until)
    with bot.store.begin() as session:
        return uses.last(session)


def _via(policy: Policy, agent: str, power: Power) -> tuple[str, ...]:
    """The role counts also where the agent's own file repeats what it gives."""
    personnel = policy.agents[agent]
    role = vocabulary(policy.office).roles.get(personnel.extends or "")
    via = [f"role {personnel.extends}"] if role and holds(role.powers, power) else []
    if group := personnel.groups.get(line_key(power)):
        via.append(f"group {group}")
    return tuple(via)


def _add_colleagues(
    policy: Policy,
    found: Iterable[IdlePower],
    each: Mapping[str, Period],
    used: Mapping[str, LastUse],
) -> None:
    shared = [power for power in found if power.via]
    asked = {power.idle.power for power in shared}
    users: dict[tuple[str, Power], set[str]] = {}
    in_doubt: dict[tuple[str, Power], set[str]] = {}
    for agent, period in each.items():
        for power in asked & period.powers:
            if (last := used[agent].of(power)) and last >= period.since:
                for source in _via(policy, agent, power):
                    users.setdefault((source, power), set()).add(agent)
    for row in shared:
        for source in row.via if row.idle.reason else ():
            in_doubt.setdefault((source, row.idle.power), set()).add(row.agent)
    for row in shared:
        for agents, listed in ((users, row.used_by), (in_doubt, row.unknown_for)):
            sharing = (agents.get((source, row.idle.power), ()) for source in row.via)
            listed += sorted(set().union(*sharing) - {row.agent})
