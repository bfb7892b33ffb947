"""Reads the raw `mcp_servers` of office.yaml, and checks what spans its servers."""

from typing import Any

from policy_schema.catalog.mcp import offered_name
from policy_schema.model.problems import Report, show
from policy_schema.read import raw


def tools_by_server(data: dict[str, Any]) -> dict[str, list[str]]:
    return {
        name: [tool for _, tool in raw.texts(raw.mapping(server).get("tools"))]
        for name, server in raw.mapping(data.get("mcp_servers")).items()
    }


def hides_tools(data: dict[str, Any]) -> bool:
    """Whether some server has no list of tools that can be read."""
    servers = raw.mapping(data.get("mcp_servers")).values()
    return not all(isinstance(raw.mapping(s).get("tools", ""), list | None) for s in servers)


def offered_names_are_distinct(data: dict[str, Any], report: Report) -> None:
    """Letter case does not set two apart, since a client's rules may ignore it."""
    first: dict[str, tuple[str, str]] = {}
    for name, server in raw.mapping(data.get("mcp_servers")).items():
        for index, tool in raw.texts(raw.mapping(server).get("tools")):
            offered = offered_name(f"{name}/{tool}")
            other_name, other_tool = first.setdefault(offered.lower(), (name, tool))
            # A plain repeat is reported as one.
            if (other_name, other_tool.lower()) != (name, tool.lower()):
                message = (
                    f"{show(f'{name}/{tool}')} and {show(f'{other_name}/{other_tool}')} would both "
                    f"be offered to agents as {offered}."
                )
                fix = "List only one of them."
                if other_name != name:
                    fix = "Rename one of the servers, here and in the operator's file of servers."
                report.error("tool-name-clash", ("mcp_servers", name, "tools", index), message, fix)
