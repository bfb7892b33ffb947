"""Another server may speak a newer MCP than the agent's client, and say what that cannot hold."""

from collections.abc import Iterable, Iterator

from mcp import types
from mcp.types.methods import validate_server_result
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError


def tools_for(version: str, tools: Iterable[types.Tool]) -> Iterator[types.Tool]:
    """One tool that does not fit would spoil the whole list."""
    for tool in tools:
        forms = tool, tool.model_copy(update={"output_schema": None})
        if fitting := next((form for form in forms if _fits(version, form)), None):
            yield fitting


def result_for(version: str, result: types.CallToolResult) -> types.CallToolResult:
    """Structured output was once always an object. A server gives it as text as well."""
    if version in MODERN_PROTOCOL_VERSIONS or isinstance(result.structured_content, dict):
        return result
    return result.model_copy(update={"structured_content": None})


def _fits(version: str, tool: types.Tool) -> bool:
    listed = types.ListToolsResult(tools=[tool])
    dumped = listed.model_dump(by_alias=True, mode="json", exclude_none=True)
    try:
        validate_server_result(
            "tools/list", version, {"ttlMs": 0, "cacheScope": "private"} | dumped
        )
    except ValidationError:
        return False
    return True
