"""Arranges a diff for reading: what several agents share is said once."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from policy_schema.diff import Change, Remark
from policy_schema.diff.risk import RISKS

# Two agents read better one after the other.
_SMALLEST_GROUP = 3


@dataclass
class Group:
    # Each agent with the first of its changes here; widenings come first.
    agents: dict[str, Change]
    # The first agent's changes, which stand for everyone's.
    changes: list[Change] = field(default_factory=list)


def grouped(changes: Iterable[Change]) -> list[Group]:
    """The riskiest group first."""
    alike: dict[tuple[object, ...], list[Change]] = {}
    for change in changes:
        # The text of every other change states its value.
        value = change.targets if change.capability == "instructions" else ()
        # A role or group is named once for all the agents, so must be true of each.
        vias = frozenset(source.via for source in change.sources)
        key = change.capability, change.general or change.text, change.risk, value, vias
        alike.setdefault(key, []).append(change)

    shared: dict[tuple[str, ...], list[list[Change]]] = {}
    for same in alike.values():
        for part in [same] if len(same) >= _SMALLEST_GROUP else [[change] for change in same]:
            shared.setdefault(tuple(change.agent for change in part), []).append(part)

    groups = []
    for parts in shared.values():
        parts.sort(key=lambda part: _place(part[0]))
        groups.append(Group({c.agent: c for c in parts[0]}, [_for_all(part) for part in parts]))
    return sorted(groups, key=_urgency)


def by_text(remarks: Iterable[Remark]) -> list[tuple[list[str], list[str]]]:
    """Pairs of agents and the warnings that they share."""
    agents: dict[str, list[str]] = {}
    for agent, text in remarks:
        agents.setdefault(text, []).append(agent)
    texts: dict[tuple[str, ...], list[str]] = {}
    for text, slugs in agents.items():
        texts.setdefault(tuple(slugs), []).append(text)
    return [(list(slugs), shared) for slugs, shared in texts.items()]


def _for_all(alike: list[Change]) -> Change:
    first = alike[0]
    return replace(first, text=first.general) if first.general and len(alike) > 1 else first


def _place(change: Change) -> tuple[bool, bool, bool, int]:
    return (
        change.direction == "narrows",
        change.capability != "status",
        change.capability == "instructions",
        -RISKS.index(change.risk),
    )


def _urgency(group: Group) -> tuple[int, int, list[str]]:
    risks = [RISKS.index(c.risk) for c in group.changes if c.direction == "widens"]
    return -max(risks, default=-1), -len(group.agents), list(group.agents)
