"""The tools of other MCP servers, and the names under which the office offers them.

A target is `server/tool`, with the tool spelt as its server spells it. The model's API takes only
letters, digits, `_` and `-` in a name, and in places no more than 64 of them, the client's prefix
included. An offered name keeps to that, so the client passes it on unchanged and a permission rule
can hold it. It always has `__`, which none of the office's own tools has.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from hashlib import sha256

from policy_schema.model.models import Office

MCP_USE = "mcp.use"
# What Claude Code puts before the name of each tool that the office serves.
CLIENT_PREFIX = "mcp__office__"
LONGEST_NAME = 64 - len(CLIENT_PREFIX)
_SERVER_KEPT, _HASH_LENGTH = 16, 8


def server_and_tool(target: str) -> tuple[str, str]:
    """A tool's own name may have slashes; a server's has none."""
    server, _, tool = target.partition("/")
    return server, tool


def offered_name(target: str) -> str:
    """Such as `sentry__search_issues`. One that is too long is cut, and ends in a hash."""
    server, tool = (re.sub("[^A-Za-z0-9_-]", "_", part) for part in server_and_tool(target))
    if len(name := f"{server}__{tool}") <= LONGEST_NAME:
        return name
    start = f"{server[:_SERVER_KEPT]}__{tool}"[: LONGEST_NAME - _HASH_LENGTH - 1]
    return f"{start}_{sha256(target.encode()).hexdigest()[:_HASH_LENGTH]}"


@lru_cache(maxsize=16)
def listed_targets(office: Office) -> frozenset[str]:
    servers = office.mcp_servers.items()
    return frozenset(f"{name}/{tool}" for name, server in servers for tool in server.tools)


@lru_cache(maxsize=16)
def listed_tools(office: Office) -> Mapping[str, str]:
    """The target of each tool that can be granted, by its offered name."""
    return {offered_name(target): target for target in sorted(listed_targets(office))}
