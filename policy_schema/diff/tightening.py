"""What an approved merge that only narrows puts in force, while the rest of main goes on waiting.

It adds to `narrow` the tightenings that no unapproved step can make, such as a lower budget, a
new rule or the gateway.
"""

from collections.abc import Container
from dataclasses import replace

from policy_schema.diff.compare import terms
from policy_schema.diff.narrowing import also_in, within_lists
from policy_schema.diff.office_diff import office_changes
from policy_schema.diff.rules_and_owners import rule_and_owner_changes
from policy_schema.diff.settings import MODES, tighter
from policy_schema.model.models import Office
from policy_schema.model.policy import Personnel, Policy


def staying_approvers(held: Office, was: Office, on_main: Office) -> tuple[str, ...]:
    removed = set(was.approvers) - set(also_in(was.approvers, on_main.approvers))
    leaving = also_in(held.approvers, removed)
    return tuple(login for login in held.approvers if login not in leaving)


def tightened(
    narrowed: Policy, in_force: Policy, old: Policy, new: Policy, valid: Container[str]
) -> Policy:
    """`narrowed`, with those tightenings from `old` to `new` that need an approval."""
    office = _tightened_office(narrowed.office, in_force.office, old.office, new.office)
    agents = dict(narrowed.agents)
    for slug, on_main in new.agents.items():
        held, was = in_force.agents.get(slug), old.agents.get(slug)
        if was is on_main or was == on_main:
            continue
        if slug in valid and (held and terms(held)) == (was and terms(was)):
            agents[slug] = within_lists(office, on_main)
        elif held and was:
            agents[slug] = _tightened_agent(agents[slug], was, on_main)
    return Policy(office, agents, narrowed.office_lines)


def _tightened_agent(held: Personnel, was: Personnel, on_main: Personnel) -> Personnel:
    if on_main.budget != was.budget:
        held = replace(held, budget=tighter(held.budget, on_main.budget))
    if on_main.run.mode != was.run.mode:
        mode = min(held.run.mode, on_main.run.mode, key=MODES.index)
        held = replace(held, run=held.run.model_copy(update={"mode": mode}))
    return held


def _tightened_office(narrowed: Office, held: Office, was: Office, on_main: Office) -> Office:
    if was == on_main:
        return narrowed
    waits = {change.field for change in office_changes(held, was, {})}
    if not waits:
        return on_main
    office = narrowed.model_copy(update={"approvers": staying_approvers(held, was, on_main)})
    wanted = on_main.model_dump()
    for change in office_changes(was, on_main, {}):
        data = office.model_dump()
        section, _, key = change.field.partition(".")
        if section in ("reviews", "host"):
            data[section][key] = max(data[section][key], wanted[section][key])
        elif section == "forge_access":
            data[section] = "gateway"
        elif key and change.field not in waits:
            data[section].pop(key, None)
            if key in wanted[section]:
                data[section][key] = wanted[section][key]
        elif section == "owners" and section not in waits:
            data[section] = wanted[section]
        # A group or a bundle may shrink that only a rule or owners in force still use.
        changed = Office.model_validate(data)
        if all(each.direction == "narrows" for each in rule_and_owner_changes(office, changed)):
            office = changed
    return office
