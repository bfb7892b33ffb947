"""Refuses a pull request that follows a repo's rename and also widens.

Owners and rules cover a repo by its name, so those in force miss it under a new one. Such a pull
request may therefore only move the grants that the repo had.
"""

from collections.abc import Iterator, Mapping

from bot.context import Bot
from bot.store import bindings
from policy_schema import CATALOG, Office, Policy, Power
from policy_schema.catalog.globs import glob_in, on_branches, repo_in
from policy_schema.catalog.powers import holds
from policy_schema.diff.effect import Assessment
from policy_schema.diff.rules_and_owners import guarded_repos
from policy_schema.model.problems import listing


def refusals(bot: Bot, in_force: Policy, assessment: Assessment) -> Iterator[str]:
    if not (old_names := _old_names(bot, in_force.office, assessment.target.office)):
        return

    def is_moved(agent: str, capability: str, target: str) -> bool:
        was, old = in_force.agents.get(agent), old_names.get(repo_in(target).lower())
        is_grant = capability in CATALOG and CATALOG[capability].grant
        if not (is_grant and was and old):
            return False
        return holds(was.powers, Power(capability, on_branches(old, glob_in(target))))

    if widened := {
        change.agent
        for change in assessment.effect.changes
        if change.direction == "widens"
        and not all(is_moved(change.agent, change.capability, t) for t in change.targets or [""])
    }:
        renames = listing(f"{old} to {new}" for new, old in old_names.items())
        yield (
            f"It follows the rename of {renames}, which owners or a rule guard, and also gives "
            f"{listing(sorted(widened), most=5)} more. Merge the rename by itself first."
        )


def _old_names(bot: Bot, was: Office, target: Office) -> Mapping[str, str]:
    """By each newly listed name in lower case, the guarded name that the same repo had."""
    before, after = ({name.lower(): name for name in office.repos} for office in (was, target))
    leaving, new = guarded_repos(was) - after.keys(), sorted(after.keys() - before.keys())
    if not (leaving and new):
        return {}
    with bot.store.begin() as session:
        bound = bindings.of_kind(session, "repo")
    by_id = {bound[name].forge_id: before.get(name, name) for name in leaving & bound.keys()}
    found = {name: bot.forge.repo(f"{was.org}/{name}") for name in new}
    return {name: by_id[repo.id] for name, repo in found.items() if repo and repo.id in by_id}
