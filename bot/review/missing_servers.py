"""The review's line for a granted MCP server that the operator has not configured.

It is a fact about this installation and not about the change, so it is no part of the digest.
"""

from collections.abc import Iterator

from bot.errors import BotError
from bot.mcp_servers.config import VARIABLE, Configured, read_servers
from bot.settings import Settings
from policy_schema import Policy
from policy_schema.catalog.mcp import MCP_USE, server_and_tool
from policy_schema.catalog.powers import effective, targets
from policy_schema.model.problems import listing


def cautions(settings: Settings, before: Policy, after: Policy) -> Iterator[str]:
    gaining: dict[str, set[str]] = {}
    for agent in after.agents if after.office.mcp_servers else ():
        for target in _held(after, agent) - _held(before, agent):
            gaining.setdefault(server_and_tool(target)[0], set()).add(agent)
    if not gaining:
        return
    try:
        configured, readable = read_servers(settings.mcp_servers_file), True
    except BotError:
        configured, readable = Configured(), False
    for server in sorted(gaining.keys() - configured.entries.keys()):
        # What is wrong with the file is for the operator, and not for all who read the review.
        sound = readable and server not in configured.faults
        yield (
            f"the MCP server {server} is not configured{'' if sound else ' correctly'} in "
            f"{VARIABLE}, so {listing(sorted(gaining[server]), most=5)} cannot use its tools until "
            "the operator sees to that"
        )


def _held(policy: Policy, agent: str) -> set[str]:
    personnel = policy.agents.get(agent)
    return set(targets(effective(personnel, policy.office), MCP_USE)) if personnel else set()
