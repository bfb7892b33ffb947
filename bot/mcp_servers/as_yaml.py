"""Servers' tools as `mcp_servers` for office.yaml. A server's own words stand only in comments."""

import re
from collections.abc import Iterator, Mapping

from mcp import types

from policy_schema.catalog.mcp import offered_name
from policy_schema.model.fields import TOOL_PATTERN
from policy_schema.model.problems import printable, show
from policy_schema.model.yaml_text import flow

_LONGEST_COMMENT = 80


def as_yaml(servers: Mapping[str, Mapping[str, types.Tool]]) -> str:
    return "\n".join(_lines(servers)) if servers else "mcp_servers: {}"


def _lines(servers: Mapping[str, Mapping[str, types.Tool]]) -> Iterator[str]:
    yield "mcp_servers:"
    taken: dict[str, str] = {}
    for server, tools in servers.items():
        yield f"  {flow(server)}:"
        yield '    description: ""  # What it reaches, for those who approve.'
        yield "    tools:"
        for name, tool in tools.items():
            target = f"{server}/{name}"
            if not re.fullmatch(TOOL_PATTERN, name):
                yield f"      # {show(name)} has a name that the office cannot offer."
            elif (other := taken.setdefault(offered_name(target).lower(), target)) != target:
                yield f"      # {name} would be offered under the same name as {other}."
            else:
                yield f"      - {flow(name)}{_comment(tool)}"


def _comment(tool: types.Tool) -> str:
    words = printable(" ".join((tool.description or tool.title or "").split()))
    cut = words if len(words) <= _LONGEST_COMMENT else f"{words[: _LONGEST_COMMENT - 3]}..."
    return f"  # {cut}" if cut else ""
