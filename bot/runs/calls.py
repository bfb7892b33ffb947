"""What a run's record says of a tool call: its target and its outcome, and never its output."""

from collections.abc import Mapping
from typing import Any

from bot.run_messages import CallOutcome

_OFFICE = "mcp__office__"
# The arguments that say what a call was aimed at. The others hold what it carried.
_OF_BUILT_INS = ("command", "file_path", "url", "pattern", "path")
_OF_OFFICE = ("repo", "number", "head", "base", "agent", "to", "thread", "id", "kind", "title")


def target_of(tool: str, given: Any) -> str:
    if not isinstance(given, Mapping):
        return ""
    if not tool.startswith(_OFFICE):
        return " ".join(str(given[name]) for name in _OF_BUILT_INS if given.get(name))
    server, is_another_servers, _ = tool.removeprefix(_OFFICE).partition("__")
    if is_another_servers:
        # Its arguments could be anything, such as a customer's data in a query.
        return server
    return " ".join(f"{name}={given[name]}" for name in _OF_OFFICE if given.get(name))


def outcome_of(tool: str, result: Mapping[str, Any]) -> CallOutcome:
    if not result.get("is_error"):
        return "ok"
    content = result.get("content")
    blocks = content if isinstance(content, list) else [{"text": content}]
    text = "".join(str(block.get("text", "")) for block in blocks)
    # A tool that is denied outright is not offered, and the client lists no denial for it.
    if text.startswith("<tool_use_error>Error: No such tool available"):
        return "denied"
    refused = tool.startswith(_OFFICE) and text.startswith('{"error": "forbidden"')
    return "refused" if refused else "failed"
