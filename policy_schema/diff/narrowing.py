"""What a step that nobody approved does to the policy in force: it can only take away.

Every power that is left was in force, so nothing that is on main can come into force by this path,
however often it is pushed. Rules and owners stay as they are, and so does a group that they need.

Throughout, `held` is in force, `was` is on main before the step, and `on_main` after it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import get_args

from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import beyond, holds, meet, only_listed, without_stray_globs
from policy_schema.diff.mcp_servers import servers_within
from policy_schema.diff.rules_and_owners import rule_and_owner_changes
from policy_schema.model.layout import personnel_path
from policy_schema.model.models import Office
from policy_schema.model.policy import Personnel, Policy, Power, Reading, Status, line_key
from policy_schema.model.problems import Problem, RuleBroken
from policy_schema.read.definitions import vocabulary

# From active outwards.
STATUSES: tuple[Status, ...] = get_args(Status)
_HIDES_AGENTS = ("layout-unreadable", "too-many-agents")


def narrow(in_force: Policy, before: Reading, after: Reading) -> Policy:
    """The policy in force after main moved from `before` to `after` without an approval."""
    office = _office(in_force.office, after)
    broken = newly_broken(before, after)
    nobody_fired = hides_agents(after)
    agents = {}
    for slug, held in in_force.agents.items():
        if on_main := after.agents.get(slug):
            held = _within(held, on_main)
        elif slug in after.invalid:
            was, on_main = before.invalid.get(slug), after.invalid[slug]
            if was and on_main and personnel_path(slug) not in broken:
                held = _less_what_was_removed(held, was, on_main)
            held = within_definitions(held, in_force.office, after.office)
        elif nobody_fired:
            held = within_definitions(held, in_force.office, after.office)
        else:
            continue
        agents[slug] = held if office is in_force.office else within_lists(office, held)
    return Policy(office, agents, after.office_lines if after.office else in_force.office_lines)


def newly_broken(before: Reading, after: Reading) -> set[str]:
    """The files with a new error that may hide part of them."""
    found = new_problems(before.errors, after.errors)
    return {problem.file for problem in found if not isinstance(problem, RuleBroken)}


def hides_agents(reading: Reading) -> bool:
    """Whether an agent can be missing from the reading without having been fired."""
    return any(problem.code in _HIDES_AGENTS for problem in reading.problems)


def new_problems(old: Iterable[Problem], new: Iterable[Problem]) -> list[Problem]:
    """Lines are not compared: removing an entry moves every problem below it."""
    known = Counter((problem.code, problem.file, problem.message) for problem in old)
    found = []
    for problem in new:
        key = problem.code, problem.file, problem.message
        known[key] -= 1
        if known[key] < 0:
            found.append(problem)
    return found


def also_in(names: Sequence[str], others: Iterable[str]) -> tuple[str, ...]:
    folded = {name.lower() for name in others}
    return tuple(name for name in names if name.lower() in folded)


def within_lists(office: Office, held: Personnel) -> Personnel:
    """Drops powers on unlisted repos and tools, so that listing one again gives no power back."""
    return _narrowed_to(held, only_listed(office, held.powers), held.status)


def within_definitions(held: Personnel, was: Office, on_main: Office | None) -> Personnel:
    """For an agent whose file cannot be read: it loses what its role and its groups have lost.

    A role or a group that is gone takes nothing away, as it may only have been renamed.
    """
    if on_main is None or on_main == was:
        return held
    names = vocabulary(on_main)
    old, new = (each.roles.get(held.extends or "") for each in (vocabulary(was), names))

    def left_of(power: Power) -> frozenset[Power]:
        key, whole = line_key(power), frozenset([power])
        if key in held.lines:
            group = names.groups.get(held.groups.get(key, ""))
            if group is None or also_in([repo_in(power.target)], group):
                return whole
        elif not (old and new and holds(old.powers, power)):
            return whole
        return meet(whole, new.powers) if new else frozenset()

    return _narrowed_to(held, frozenset().union(*map(left_of, held.powers)), held.status)


def _office(held: Office, after: Reading) -> Office:
    if (on_main := after.office) == held or (on_main is None and after.repos is None):
        return held
    listed = on_main.repos if on_main else after.repos or ()
    servers = servers_within(
        held.mcp_servers, on_main.mcp_servers if on_main else after.mcp_servers or {}
    )
    office = held.model_copy(update={"repos": also_in(held.repos, listed), "mcp_servers": servers})
    if on_main:
        office = office.model_copy(update={"leads": also_in(held.leads, on_main.leads)})
        office = _roles_within(_groups_within(office, on_main), on_main)
    return held if office == held else office


def _groups_within(office: Office, on_main: Office) -> Office:
    for name, repos in office.repo_groups.items():
        if (left := also_in(repos, on_main.repo_groups.get(name, ()))) != repos:
            smaller = office.model_copy(update={"repo_groups": office.repo_groups | {name: left}})
            office = office if rule_and_owner_changes(office, smaller) else smaller
    return office


def _roles_within(office: Office, on_main: Office) -> Office:
    """A role takes main's entries if they give less, and mean here what they mean there.

    One that also gains waits whole. Its agents lose what it lost all the same.
    """
    roles = {
        name: role.model_copy(update={"capabilities": on_main.roles[name].capabilities})
        for name, role in office.roles.items()
        if name in on_main.roles and on_main.roles[name].capabilities != role.capabilities
    }
    if not roles:
        return office
    tried = office.model_copy(update={"roles": office.roles | roles})
    held, here, there = (vocabulary(each).roles for each in (office, tried, on_main))
    taken = {
        name: role
        for name, role in roles.items()
        if here[name].powers == there[name].powers
        and not beyond(here[name].powers, held[name].powers)
    }
    return office.model_copy(update={"roles": office.roles | taken})


def _within(held: Personnel, on_main: Personnel) -> Personnel:
    if held is on_main:
        return held
    powers = held.powers if held.powers <= on_main.powers else meet(held.powers, on_main.powers)
    held = _narrowed_to(held, powers, on_main.status)
    if (held.lines, held.extends, held.groups) == (on_main.lines, on_main.extends, on_main.groups):
        return held
    return replace(held, lines=on_main.lines, extends=on_main.extends, groups=on_main.groups)


def _less_what_was_removed(held: Personnel, was: Personnel, on_main: Personnel) -> Personnel:
    """An entry that cannot be read is absent from both parts, so it takes nothing away."""
    removed = [power for power in was.powers if not holds(on_main.powers, power)]
    touched = {power for power in held.powers if meet([power], removed)}
    powers = (held.powers - touched) | meet(touched, on_main.powers)
    return _narrowed_to(
        held, powers, held.status if on_main.status == was.status else on_main.status
    )


def _narrowed_to(held: Personnel, powers: frozenset[Power], status: Status) -> Personnel:
    status = max(held.status, status, key=STATUSES.index)
    if (powers, status) == (held.powers, held.status):
        return held
    return replace(held, powers=without_stray_globs(powers), status=status)
