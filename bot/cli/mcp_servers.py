"""`mcp-servers`. It reads one variable, and needs neither the forge nor the database."""

import os
from pathlib import Path

import typer

from bot.errors import BotError


def mcp_servers() -> None:
    """List the configured MCP servers' tools, as the YAML to paste into office.yaml."""
    from bot.mcp_servers.as_yaml import as_yaml
    from bot.mcp_servers.config import VARIABLE, read_servers
    from bot.mcp_servers.survey import survey
    from policy_schema.model.problems import printable

    if not (named := os.environ.get(VARIABLE, "").strip()):
        raise BotError(f"{VARIABLE} is not set: a file of servers in the form of .mcp.json")
    configured = read_servers(Path(os.path.expanduser(named)))  # noqa: PTH111
    found = survey(configured, sorted({*configured.entries, *configured.faults}))
    typer.echo(as_yaml({name: each.tools for name, each in found.items() if not each.fault}))
    faults = [f"the server {name} {each.fault}" for name, each in found.items() if each.fault]
    for fault in faults:
        typer.echo(f"policybot: {printable(fault)}", err=True)
    if faults:
        raise typer.Exit(1)
