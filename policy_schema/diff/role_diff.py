"""Compares the roles of two offices, by what each would give an agent."""

import json
from collections.abc import Iterator

from policy_schema.catalog import CATALOG
from policy_schema.catalog.globs import lowered
from policy_schema.catalog.powers import beyond, minimal
from policy_schema.catalog.vocabulary import ExpandedRole
from policy_schema.diff.changes import OfficeChange
from policy_schema.diff.settings import MODES, budget_in_words, tighter
from policy_schema.model.models import Office, Role
from policy_schema.model.policy import line_key
from policy_schema.read.definitions import vocabulary
from policy_schema.read.rules import in_words

# Each agent that a role reaches shows every target.
_TARGETS_SHOWN = 5


def role_changes(old: Office, new: Office) -> Iterator[OfficeChange]:
    before, after = vocabulary(old).roles, vocabulary(new).roles
    for name in sorted(before.keys() | after.keys()):
        field, was, now = f"roles.{name}", before.get(name), after.get(name)
        if now is None:
            yield OfficeChange(field, _canonical(was), "", "narrows", "is removed")
            continue
        found = list(_differences(was or ExpandedRole(Role(), frozenset(), {}), now))
        text = "; ".join(["is new"] * (was is None) + [text for text, _ in found])
        widens = any(wider for _, wider in found)
        yield OfficeChange(
            field, _canonical(was), _canonical(now), "widens" if widens else "narrows", text
        )


def _canonical(role: ExpandedRole | None) -> str:
    if role is None:
        return ""
    powers = sorted(
        lowered(line_key(power)) if CATALOG[power.capability].grant else line_key(power)
        for power in minimal(role.powers)
    )
    settings = role.settings.model_dump(include={"instructions", "run", "budget"})
    return json.dumps({"powers": powers, **settings}, sort_keys=True)


def _differences(old: ExpandedRole, new: ExpandedRole) -> Iterator[tuple[str, bool]]:
    """Each in words, and whether it widens."""
    had, has = minimal(old.powers), minimal(new.powers)
    if gained := beyond(has, had):
        yield f"gains {in_words(gained, _TARGETS_SHOWN)}", True
    if lost := beyond(had, has):
        yield f"loses {in_words(lost, _TARGETS_SHOWN)}", False
    was, now = old.settings, new.settings
    if was.budget != now.budget:
        yield f"has {budget_in_words(now.budget)}", tighter(was.budget, now.budget) != now.budget
    if was.run.mode != now.run.mode:
        yield f"runs in mode {now.run.mode}", MODES.index(now.run.mode) > MODES.index(was.run.mode)
    if was.run.model != now.run.model:
        yield f"runs on {now.run.model or 'the default model'}", True
    if was.instructions != now.instructions:
        yield "has new instructions" if now.instructions else "loses its instructions", True
