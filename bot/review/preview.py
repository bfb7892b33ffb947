"""The forge writes that a merge would cause: the planner's own answer, with nothing written."""

from bot.context import Bot
from bot.forge.errors import ForgeError
from bot.forge.plans import NOT_GRANTED, PROTECTION
from bot.forge.wanted import Scope, touched
from bot.review import missing_servers, pushing
from bot.review.verdict import Preview
from bot.store import accounts, bindings
from bot.store.current import InForce
from policy_schema import Policy
from policy_schema.model.layout import vault_name

# What any hire, change or firing writes. A kind that is not named here is shown unfolded.
_ROUTINE = frozenset({
    "account.created", "account.locked", "account.tokens_deleted", "vault.created", "vault.seeded",
    "vault.configured", "protection.set", "grant.given", "grant.lowered", "grant.revoked",
})  # fmt: skip


def scope_of(bot: Bot, in_force: InForce, target: Policy) -> Scope:
    return touched(in_force, in_force.under(target), shared=bot.identity.is_shared)


def preview(bot: Bot, in_force: InForce, target: Policy) -> Preview:
    scope, known = scope_of(bot, in_force, target), cautions(bot, in_force, target)
    writers = pushing.new_writers(in_force, in_force.under(target))
    if not scope and not writers:
        return Preview(cautions=known)
    repos, most = sorted({*writers, *(repo for repo, _ in scope.grants)}), bot.forge.most_previewed
    # Reading them all would leave no request for the comment, at every attempt.
    if most and max(len(repos), len(scope.agents)) > most:
        known += (
            f"it bears on {len(repos)} repos and {len(scope.agents)} vaults, and the forge's rate "
            f"limit lets a review read only {most} of each: writes, obstacles and workflows are "
            "not shown for the rest",
        )
        read = set(repos[:most])
        grants = frozenset(grant for grant in scope.grants if grant[0] in read)
        scope = Scope(frozenset(sorted(scope.agents)[:most]), grants, scope.office)
        writers = {repo: agents for repo, agents in writers.items() if repo in read}
    try:
        due, coming = bot.access.compare(in_force, in_force.under(target), scope)
        known += tuple(pushing.cautions(bot, target.office.org, writers))
    except ForgeError as error:
        return Preview(cautions=(*known, f"the forge could not be read for a preview: {error}"))
    drift = dict.fromkeys(action.text for action in due.actions)
    # What is withheld from an agent bears on a change to that agent, however old the cause.
    agents = in_force.policy.agents
    drift |= dict.fromkeys(
        found.text
        for found in due.findings
        if not found.agent or agents.get(found.agent) == target.agents.get(found.agent)
        if not (found.agent == NOT_GRANTED and scope.all_agents)
        if (found.repo, found.agent) != (None, PROTECTION)
    )
    writes = [action for action in coming.actions if action.text not in drift]
    policy_repo = in_force.office.policy_repo.lower()
    return Preview(
        writes=tuple(action.text for action in writes),
        cautions=(*known, *(found.text for found in coming.findings if found.text not in drift)),
        drift=tuple(drift),
        unusual=tuple(
            action.text
            for action in writes
            if action.kind not in _ROUTINE or action.where.lower() == policy_repo
        ),
    )


def cautions(bot: Bot, in_force: InForce, target: Policy) -> tuple[str, ...]:
    """The preview's cautions that can be found without a request to the forge."""
    hired = {a for a in target.agents if _employs(target, a) and not _employs(in_force.policy, a)}
    with bot.store.begin() as session:
        known = {record.agent for record in accounts.every(session)} if hired else set()
        vaults = bindings.of_kind(session, "own") if hired else {}
    shared = bot.identity.is_shared
    reused = (
        f"the slug {agent} was used before: this hire takes over its "
        f"{'account, ' * (agent in known and not shared)}vault and mail"
        for agent in sorted(hired)
        if agent in known or vault_name(agent) in vaults
    )
    adopting = shared and target.office.adopt.items() - in_force.office.adopt.items()
    suspended = (
        f"{agent} is suspended by an operator, and gets nothing until `policybot resume`"
        for agent in sorted(in_force.suspended)
        if (personnel := target.agents.get(agent))
        and personnel.active
        and personnel != in_force.policy.agents.get(agent)
    )
    missing = missing_servers.cautions(bot.settings, in_force.policy, target)
    return (*missing, *reused, *suspended, *[bot.forge.wording.no_adoption] * bool(adopting))


def _employs(policy: Policy, agent: str) -> bool:
    return agent in policy.agents and policy.agents[agent].status != "terminated"
