"""Finds the step that brought each waiting change to main, so that its proposer is credited.

An approval also approves all that waits. Main's steps are walked back for as long as they hold a
change, and the earliest of that run brought it. Only the database and the mirror are read.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bot.context import Bot
from bot.store import steps
from bot.store.current import InForce
from bot.store.steps import Step
from policy_schema import CATALOG, Policy, Power
from policy_schema.catalog.powers import effective, holds
from policy_schema.diff import Change, diff
from policy_schema.model.layout import OFFICE_FILE, personnel_path

_PAGE = 200


class Item(NamedTuple):
    """A power gained, a setting of an agent or, with no agent, a field of office.yaml."""

    agent: str
    name: str
    target: str = ""


Waited = Mapping[Item, Step]


def item_of(change: Change, target: str) -> Item:
    return Item(change.agent, change.capability, target if change.capability in CATALOG else "")


def gained(before: Policy, after: Policy) -> Iterator[Item]:
    old, new = before.office, after.office
    lists_differ = (old.repos, old.mcp_servers) != (new.repos, new.mcp_servers)
    for agent, personnel in after.agents.items():
        was = before.agents.get(agent)
        if was != personnel or lists_differ:
            had = effective(was, before.office) if was else frozenset()
            has = effective(personnel, after.office)
            yield from (Item(agent, *power) for power in has if not holds(had, power))


def brought(bot: Bot, in_force: InForce | None, approved: Policy) -> Waited:
    """For each part of `approved` that is waiting on main, the unapproved step that brought it."""
    if in_force is None:
        return {}
    mirror, values = bot.mirror, _values(in_force.policy, approved)
    present, found = {*gained(in_force.policy, approved), *values}, dict[Item, Step]()
    # What the tree last read says nothing about, because it cannot be parsed.
    unread: set[Item] = set()
    last = None
    for step in _steps_back(bot, in_force) if present else ():
        if not present or not mirror.has(step.commit):
            break
        tree, agents = mirror.commit(step.commit).tree, {item.agent for item in present} - {""}
        files = {OFFICE_FILE, *map(personnel_path, agents)}
        if last is None or not files.isdisjoint(mirror.changed_paths(last, tree)):
            reading = mirror.read(tree, in_force.office)
            parts = {a: p for a in agents if (p := reading.agents.get(a) or reading.invalid.get(a))}
            main = Policy(reading.office or in_force.office, parts)
            broken = (reading.invalid.keys() - parts.keys()) | (set() if reading.office else {""})
            unread = {item for item in present if item.agent in broken}
            there = _values(in_force.policy, main)
            present = unread | {item for item in present if _holds(main, item, there, values)}
        last = tree
        if step.unapproved:
            found |= dict.fromkeys(present - unread, step)
    return found


def self_proposed(bot: Bot, in_force: InForce | None, approved: Policy) -> frozenset[str]:
    """The agents that proposed for themselves some part of `approved` that is waiting."""
    waited = brought(bot, in_force, approved)
    return frozenset(item.agent for item, step in waited.items() if step.proposer == item.agent)


def _values(before: Policy, after: Policy) -> dict[Item, object]:
    """The new value of each setting and field that differs."""
    staying = {agent: p for agent in after.agents if (p := before.agents.get(agent))}
    effect = diff(Policy(before.office, staying), after)
    settings = (change for change in effect.changes if change.capability not in CATALOG)
    return {
        **{item_of(change, ""): change.exact for change in settings},
        **{Item("", change.field): change.new for change in effect.office_changes},
    }


def _holds(
    main: Policy, item: Item, there: Mapping[Item, object], values: Mapping[Item, object]
) -> bool:
    if item in values:
        return there.get(item) == values[item]
    personnel = main.agents.get(item.agent)
    return personnel is not None and holds(effective(personnel, main.office), Power(*item[1:]))


def _steps_back(bot: Bot, in_force: InForce) -> Iterator[Step]:
    latest = in_force.step
    while True:
        with bot.store.begin() as session:
            page = steps.newest_first(session, latest, _PAGE)
        yield from page
        if len(page) < _PAGE:
            return
        latest = page[-1].id - 1
