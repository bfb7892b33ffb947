"""Warns where an agent's pushes would start workflows, which the gateway cannot prevent."""

from collections.abc import Iterator

from bot.context import Bot
from bot.forge.records import still_there
from bot.forge.wanted import Scope, Wanted
from bot.parallel import each
from bot.store import bindings
from policy_schema.model.problems import listing


def cautions(bot: Bot, after: Wanted, scope: Scope) -> Iterator[str]:
    """For each repo on which an agent newly gets write."""
    if not after.office.by_gateway:
        return
    accesses, writers = after.access_by_agent(scope.all_agents), dict[str, list[str]]()
    for name, agent in sorted(scope.grants):
        if agent in accesses and accesses[agent].grants.get(name) == "write":
            writers.setdefault(name, []).append(agent)
    with bot.store.begin() as session:
        bound = bindings.of_kind(session, "repo")

    def has_workflows(name: str) -> bool:
        if name in bound:
            repo = still_there(name, bound[name], bot.forge.repo_by_id)
        else:
            repo = bot.forge.repo(f"{after.office.org}/{name}")
        if repo is None or bot.forge.branch(repo.full_name, repo.default_branch) is None:
            return False
        return bot.forge.has_workflows(repo.full_name, repo.default_branch)

    for name, found in zip(writers, each(has_workflows, list(writers)), strict=True):
        if found:
            yield (
                f"{name} has workflows: a push by {listing(writers[name], 'or', most=3)} runs "
                "them on unreviewed code, with their secrets and their token"
            )
