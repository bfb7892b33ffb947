"""`doctor`'s part: whether each MCP server is configured, answers, and has the listed tools."""

from bot.context import Bot
from bot.forge.values import Check, Checks
from bot.mcp_servers.config import VARIABLE, read_servers
from bot.store.current import NotTrustedError
from policy_schema.catalog.mcp import MCP_USE, server_and_tool
from policy_schema.catalog.powers import targets
from policy_schema.model.problems import listing


def check_servers(bot: Bot) -> Checks:
    """What no agent holds yet is only a warning."""
    configured = read_servers(bot.settings.mcp_servers_file)
    try:
        in_force = bot.in_force()
    except NotTrustedError:
        return  # The check of the policy reports it.
    listed = in_force.office.mcp_servers
    if not (names := sorted({*listed, *configured.entries, *configured.faults})):
        return
    # Here, because loading the SDK takes a good part of the command's start.
    from bot.mcp_servers.survey import survey

    held = {t for agent in in_force.policy.agents for t in targets(in_force.powers(agent), MCP_USE)}
    granted = {server_and_tool(target)[0] for target in held}
    for name, found in survey(configured, names).items():
        tools = listed[name].tools if name in listed else ()
        if found.fault:
            known = name in configured.entries or name in configured.faults
            fix = (
                f"Check its entry in {VARIABLE}." if known else f"Add it to the file in {VARIABLE}."
            )
            text = f"the server {name} {found.fault}"
            yield Check("mcp", "problem" if name in granted else "warning", text, fix)
        elif lacking := [tool for tool in tools if tool not in found.tools]:
            in_use = any(f"{name}/{tool}" in held for tool in lacking)
            text = f"the server {name} lacks {listing(lacking, most=10)}, which office.yaml lists"
            fix = "Compare office.yaml with what `policybot mcp-servers` prints."
            yield Check("mcp", "problem" if in_use else "warning", text, fix)
        else:
            counts = f"office.yaml lists {len(tools)} of its {len(found.tools)} tools"
            yield Check("mcp", "ok", f"the server {name} answers, and {counts}")
