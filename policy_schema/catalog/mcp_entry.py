"""The parameters of `mcp.use`: tools that office.yaml lists, each as `server/tool`."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from policy_schema.catalog.mcp import CLIENT_PREFIX, offered_name, server_and_tool
from policy_schema.catalog.parameters import Listed
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.fields import SERVER_PATTERN, TOOL_PATTERN
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.problems import BadValueError, listing, show
from policy_schema.model.yaml_text import flow

_TARGET = f"{SERVER_PATTERN}/{TOOL_PATTERN}"
_ASK = f"Remove it, or have a human add it to mcp_servers in {OFFICE_FILE}."


class Tools(Listed):
    noun = "tool"
    example = ("some-server/some_tool",)

    def value(self, text: str, names: Vocabulary) -> str:
        if text in names.tools:
            return text
        if "mcp_servers" in names.unread and re.fullmatch(_TARGET, text):
            return text
        # What stands before an @ may be a password, and so may a query.
        if "://" in text:
            message = "mcp.use takes tools, not a server's address."
            raise BadValueError("bad-tool", message, _choose(list(names.tools)))
        raise _mistake(text[:300], names)

    def schema(self) -> dict[str, Any]:
        return self.list_schema(_TARGET)


def _mistake(text: str, names: Vocabulary) -> BadValueError:
    if "*" in text:
        pattern = re.sub(r"[\[?]|\*+", "*", text)
        matched = [t for t in names.tools if pattern.count("*") < 4 and fnmatchcase(t, pattern)]
        message = f"{show(text)} has a wildcard, and each tool must be named."
        return BadValueError("bad-tool", message, _choose(matched or list(names.tools)))
    if meant := _respelt(text, names):
        return BadValueError("bad-tool", f"{show(text)} is not written as server/tool.", "", meant)
    server, tool = server_and_tool(text)
    known = names.server_speller.nearest(server)
    on_server = [target for target in names.tools if server_and_tool(target)[0] == known]
    if not tool:
        what = "a whole server" if known == server else "not written as server/tool"
        message = f"{show(text)} is {what}, and each tool must be named."
        return BadValueError("bad-tool", message, _choose(on_server or list(names.tools)))
    slip = known and names.tool_spellers[known].nearest(tool)
    meant = f"{known}/{slip}" if slip else None
    if known == server:
        message = f"{OFFICE_FILE} lists no tool {show(tool)} for {server}."
        return BadValueError("unknown-tool", message, _ASK + _the_list_has(on_server), meant)
    message = f"{show(server)} is not one of the mcp_servers in {OFFICE_FILE}."
    fix = _ASK + _the_list_has(on_server or list(names.tool_spellers))
    return BadValueError("unknown-server", message, fix, meant)


def _respelt(text: str, names: Vocabulary) -> str | None:
    """The one tool that the text names as a client does, with another separator, or alone."""
    bare = text.removeprefix(CLIENT_PREFIX).removeprefix("mcp__").lower()
    found = [target for target in names.tools if bare in _spellings(target)]
    return found[0] if len(found) == 1 else None


def _spellings(target: str) -> set[str]:
    server, tool = server_and_tool(target.lower())
    joined = {f"{server}{joint}{tool}" for joint in ("__", "_", ".", ":", " ", "\\")}
    return {offered_name(target).lower(), tool, *joined}


def _choose(targets: Sequence[str]) -> str:
    if not targets:
        return f"Remove it, or have a human list the tools under mcp_servers in {OFFICE_FILE}."
    return f"Name the tools that it needs, out of {listing(map(flow, targets), most=8)}."


def _the_list_has(items: Sequence[str]) -> str:
    return f" The list has {listing(map(flow, items), most=8)}." if items else ""
