"""The compiled settings that a review folds away, cut to a size.

Whole settings name every colleague's home three times. Only a few colleagues are compiled in, the
same on both sides, and agents are compiled only while there is room, so the cost does not grow with
the office.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import unified_diff
from heapq import nsmallest

from policy_schema import Context, Policy, compile

COLLEAGUES_SHOWN = 3
_MOST_AGENTS = 10


@dataclass(frozen=True)
class SettingsDiff:
    # Each is an agent's slug with its text.
    diffs: list[tuple[str, str]]
    wholes: list[tuple[str, str]]
    agents_left_out: int
    # Whether some colleagues' homes are missing from the deny lists shown.
    abridged: bool


def settings_of(slugs: Sequence[str], before: Policy, after: Policy, room: int) -> SettingsDiff:
    """`room` is in characters."""
    staying = before.agents.keys() & after.agents.keys()
    colleagues = nsmallest(COLLEAGUES_SHOWN + 1, staying)
    diffs, wholes = [], []
    shown = 0
    abridged = False
    for slug in slugs[:_MOST_AGENTS]:
        others = [other for other in colleagues if other != slug][:COLLEAGUES_SHOWN]
        old, new = (_compiled(policy, slug, Context(others)) for policy in (before, after))
        difference = "\n".join(list(unified_diff(old, new, lineterm="", n=2))[2:])
        whole = "\n".join(new)
        room -= len(difference) + len(whole)
        if room < 0:
            break
        shown += 1
        abridged |= len(after.agents.keys() - {slug}) > len(others)
        diffs += [(slug, difference)] if difference else []
        wholes += [(slug, whole)] if whole else []
    return SettingsDiff(diffs, wholes, len(slugs) - shown, abridged)


def _compiled(policy: Policy, slug: str, context: Context) -> list[str]:
    if slug not in policy.agents:
        return []
    compiled = compile(policy.agents[slug], policy.office, context).as_json()
    del compiled["agent"]
    return json.dumps(compiled, indent=2).split("\n")
