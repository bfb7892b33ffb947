"""The forge writes that a merge would cause: the planner's own answer, from a reader alone."""

from functools import cache
from typing import Any

from bot.forge.errors import ForgeError
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.observe import Observer
from bot.forge.gitea.planner.plan import plan
from bot.forge.plans import Plan
from bot.forge.records import StoredRecords
from bot.forge.wanted import Wanted, touched
from bot.review.verdict import Preview
from bot.store.current import InForce
from policy_schema import Policy

_READS = (
    "user user_by_id repo repo_by_id collaborators level rules branch tree repo_teams team_members "
    "tag_rules protected_branches has_workflows"
)


def preview(
    forge: ForgeReader,
    in_force: InForce,
    target: Policy,
    stored: StoredRecords,
    checked_vaults: dict[int, Any],
) -> Preview:
    before, after = (
        Wanted(p, in_force.suspended, in_force.windows) for p in (in_force.policy, target)
    )
    scope = touched(before, after)
    reader = _snapshot(forge)

    def planned(wanted: Wanted) -> Plan:
        survey = Observer(reader, wanted, stored, in_force.policy_repo, scope, dict(checked_vaults))
        return plan(wanted, survey.observe())

    known = {record.agent for record in stored.accounts}
    cautions = [
        f"the slug {agent} was used before: this hire takes over its account, vault and mail"
        for agent in sorted(known)
        if _employs(target, agent) and not _employs(in_force.policy, agent)
    ]
    cautions += [
        f"{agent} is suspended by an operator, and gets nothing until `policybot resume`"
        for agent in sorted(in_force.suspended)
        if (personnel := target.agents.get(agent))
        and personnel.active
        and personnel != in_force.policy.agents.get(agent)
    ]
    if not scope:
        return Preview(cautions=tuple(cautions))
    try:
        coming, due = planned(after), planned(before)
    except ForgeError as error:
        return Preview(cautions=(*cautions, f"the forge could not be read for a preview: {error}"))
    drift = dict.fromkeys(action.text for action in due.actions)
    # What is withheld from an agent bears on a change to that agent, however old the cause.
    drift |= dict.fromkeys(
        found.text
        for found in due.findings
        if not found.agent
        or in_force.policy.agents.get(found.agent) == target.agents.get(found.agent)
    )
    return Preview(
        writes=tuple(action.text for action in coming.actions if action.text not in drift),
        cautions=(*cautions, *(found.text for found in coming.findings if found.text not in drift)),
        drift=tuple(drift),
    )


def _employs(policy: Policy, agent: str) -> bool:
    return agent in policy.agents and policy.agents[agent].status != "terminated"


def _snapshot(forge: ForgeReader) -> ForgeReader:
    """A reader that asks each question once, so both plans start from the same forge."""
    reader = ForgeReader(forge.http)
    reader.me, reader.version = forge.me, forge.version
    for name in _READS.split():
        setattr(reader, name, cache(getattr(reader, name)))
    return reader
