"""An agent's compiled output as things stand: the policy in force, windows and suspensions."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from bot.store.current import InForce, UnknownAgentError
from policy_schema import Compiled, Context, compile


def compiled(
    in_force: InForce,
    agent: str,
    local_addresses: Sequence[str] = (),
    colleagues: Collection[str] | None = None,
) -> Compiled:
    personnel = in_force.policy.agents.get(agent)
    if personnel is None:
        raise UnknownAgentError(in_force, agent)
    if agent in in_force.suspended:
        personnel = replace(personnel, status="suspended")
    context = Context(
        list(in_force.policy.agents if colleagues is None else colleagues),
        in_force.windows.get(agent, frozenset()),
        local_addresses,
    )
    return compile(personnel, in_force.office, context)
