"""What a change to `mcp_servers` is, what is left of it unapproved, and what a grant's review says.

A server's description is no mere label, as a role's is: approvers read it beside each grant. So a
new one is shown, counts in the digest and waits for an approval.
"""

import json
from collections.abc import Iterable, Iterator, Mapping

from policy_schema.catalog.mcp import MCP_USE, server_and_tool
from policy_schema.catalog.powers import targets
from policy_schema.diff.changes import OfficeChange
from policy_schema.model.models import McpServer, Office
from policy_schema.model.policy import Power
from policy_schema.model.problems import listing, printable

Servers = Mapping[str, McpServer]

_NO_SERVER = McpServer(tools=())
_LONGEST_IN_A_WARNING = 200


def server_changes(old: Servers, new: Servers) -> Iterator[OfficeChange]:
    for name in sorted(old.keys() | new.keys()):
        field, was, now = f"mcp_servers.{name}", old.get(name), new.get(name)
        if now is None:
            yield OfficeChange(field, _canonical(was), "", "narrows", "is removed")
            continue
        found = [("is new", True)] * (was is None) + list(_differences(was or _NO_SERVER, now))
        widens, text = any(wider for _, wider in found), "; ".join(text for text, _ in found)
        yield OfficeChange(
            field, _canonical(was), _canonical(now), "widens" if widens else "narrows", text
        )


def servers_within(held: Servers, on_main: Servers) -> dict[str, McpServer]:
    """Those of the servers and tools in force that are still listed."""
    return {
        name: server.model_copy(
            update={"tools": tuple(tool for tool in server.tools if tool in on_main[name].tools)}
        )
        for name, server in held.items()
        if name in on_main
    }


def server_warnings(office: Office, gained: Iterable[Power]) -> Iterator[str]:
    """One for each server on which a tool is gained."""
    for name in dict.fromkeys(server_and_tool(target)[0] for target in targets(gained, MCP_USE)):
        about = _one_line(office.mcp_servers[name]).removesuffix(".")
        if len(about) > _LONGEST_IN_A_WARNING:
            about = about[:_LONGEST_IN_A_WARNING] + " ..."
        server = f"{name} ({about})" if about else name
        yield (
            f"Its calls to {server} run with the operator's credentials for that server, on "
            "whatever those can reach."
        )


def _one_line(server: McpServer) -> str:
    return printable(" ".join(server.description.split()))


def _canonical(server: McpServer | None) -> str:
    if server is None:
        return ""
    return json.dumps({"description": _one_line(server), "tools": sorted(server.tools)})


def _differences(old: McpServer, new: McpServer) -> Iterator[tuple[str, bool]]:
    """Each in words, and whether it widens."""
    if gained := sorted(set(new.tools) - set(old.tools)):
        yield f"gains {listing(gained)}", True
    if lost := sorted(set(old.tools) - set(new.tools)):
        yield f"loses {listing(lost)}", False
    if (was := _one_line(old)) != (now := _one_line(new)):
        text = f'is described as "{now}"' if now else "has no description"
        yield text + f' (was "{was}")' * bool(was), True
