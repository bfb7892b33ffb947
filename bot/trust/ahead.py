"""What the tip of main takes away, made to count before the commits under it have been judged.

A removal needs no approval, so this changes no ruling: it only lets the forge follow sooner. It is
kept as a chore, so every process heeds it and no pass gives back meanwhile what it takes. It goes
once the policy in force has caught up. An agent that leaves loses its office tokens at once too.
"""

from collections.abc import Iterable

from bot.context import Bot
from bot.forge.wanted import Scope, Wanted, grants_of, touched
from bot.review.main import main_reading
from bot.store import (
    chores,
)
from bot.store.current import InForce
from bot.store.endings import end_access
from policy_schema import Power
from policy_schema.catalog.mcp import MCP_USE
from policy_schema.catalog.powers import targets
from policy_schema.diff.effect import assess, narrow

_RANK = {None: 0, "read": 1, "write": 2}


def note(bot: Bot, in_force: InForce, tip: str) -> None:
    """Notes what the tip takes away, whether or not its merges turn out to be approved.

    The caller holds the trust lock.
    """
    main, last = (
        main_reading(bot, in_force),
        bot.mirror.read(bot.mirror.commit(tip).tree, in_force.office),
    )
    policies = (
        in_force.policy,
        narrow(in_force.policy, main, last),
        assess(in_force.policy, main, last).target,
    )
    held, *futures = (Wanted(policy, frozenset(), in_force.windows) for policy in policies)
    office = futures[-1].office
    # An approved merge may hand an account to another agent, or list a repo under a new name.
    adopted = {login.lower() for login in office.adopt.values()}
    listed, was_listed = (set(map(str.lower, each.repos)) for each in (office, in_force.office))
    renamed = was_listed - listed if listed - was_listed else set()

    def handed_on(agent: str) -> bool:
        access = held.access_of(agent)
        return access is None or (access.login in adopted and agent not in office.adopt)

    scope = touched(held, futures[0])
    leaving = {
        a for a in scope.agents if not handed_on(a) and not any(f.access_of(a) for f in futures)
    }
    left = {pair: _rank(futures, *pair) for pair in scope.grants if pair[0] not in renamed}
    lost = {pair for pair, rank in left.items() if rank < _rank([held], *pair)}
    tools = {
        (agent, target)
        for agent in (held.policy.agents if held.office.mcp_servers else ())
        for target in targets(held.powers(agent), MCP_USE)
        if not any(Power(MCP_USE, target) in future.powers(agent) for future in futures)
    }
    if not leaving and not lost and not tools:
        return
    scope, lowered = Scope(frozenset(leaving), frozenset(lost)), {p for p in lost if left[p]}
    with bot.store.begin() as session:
        new = chores.add_ahead(session, scope, lowered, tools)
        if new and (lent := grants_of(*end_access(session, leaving))):
            chores.add(session, lent)


def _rank(states: Iterable[Wanted], repo: str, agent: str) -> int:
    accesses = (state.access_of(agent) for state in states)
    return max(_RANK[access.grants.get(repo) if access else None] for access in accesses)
