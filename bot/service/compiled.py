"""An agent's compiled output as things stand: the policy in force, windows and suspensions."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.service.suspension import UnknownAgentError
from bot.store.in_force import InForce
from policy_schema import Compiled, Context, compile


def compiled(
    now: InForce,
    agent: str,
    local_addresses: Sequence[str] = (),
    colleagues: Collection[str] | None = None,
) -> Compiled:
    personnel = now.policy.agents.get(agent)
    if personnel is None:
        raise UnknownAgentError(now, agent)
    if agent in now.suspended:
        personnel = replace(personnel, status="suspended")
    context = Context(
        list(now.policy.agents if colleagues is None else colleagues),
        now.windows.get(agent, frozenset()),
        local_addresses,
    )
    return compile(personnel, now.office, context)
