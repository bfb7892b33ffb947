"""The parameters of `mcp.use`: tools that office.yaml lists, each as `server/tool`."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from policy_schema.catalog.mcp import CLIENT_PREFIX, offered_name, server_and_tool
from policy_schema.catalog.parameters import Listed, Parsed
from policy_schema.catalog.vocabulary import Vocabulary
from policy_schema.model.fields import SERVER_PATTERN, TOOL_PATTERN
from policy_schema.model.layout import OFFICE_FILE
from policy_schema.model.problems import BadValueError, Place, listing, printable, show

_TARGET = f"{SERVER_PATTERN}/{TOOL_PATTERN}"
_ASK = f"Remove it, or have a human add it to mcp_servers in {OFFICE_FILE}."


class ServerTools(Listed):
    noun = "tool"
    example = ("some-server/some_tool",)

    def read(self, given: object, place: Place, names: Vocabulary, parsed: Parsed) -> None:
        if not (isinstance(given, dict) and given and given.keys() <= names.tool_spellers.keys()):
            super().read(given, place, names, parsed)
            return
        parsed.fault("bad-parameters", place, "mcp.use takes one list, of server/tool.")
        for server, tools in given.items():
            for tool in tools if isinstance(tools, list | tuple) else [tools]:
                if isinstance(tool, str):
                    self.add(f"{server}/{tool}", (*place, server), names, parsed)

    def value(self, text: str, names: Vocabulary) -> str:
        if text in names.tools:
            return text
        if "mcp_servers" in names.unread and re.fullmatch(_TARGET, text):
            return text
        # An address is never shown: it may hold a password.
        if "://" in text:
            message = "mcp.use takes tools, not a server's address."
            raise BadValueError("bad-tool", message, _choose(list(names.tools)))
        raise _mistake(text[:300], names)

    def schema(self) -> dict[str, Any]:
        return self.list_schema(_TARGET)


def _mistake(text: str, names: Vocabulary) -> BadValueError:
    if "*" in text:
        start = text.removeprefix(CLIENT_PREFIX).partition("*")[0]
        matched = [t for t in names.tools if t.startswith(start.replace("__", "/", 1))]
        message = f"{show(text)} has a wildcard, and each tool must be named."
        return BadValueError("bad-tool", message, _choose(matched or list(names.tools)))
    server, tool = server_and_tool(text)
    if not tool and server not in names.tool_spellers and (found := _respelt(text, names)):
        message = f"{show(text)} is not written as server/tool."
        return BadValueError("bad-tool", message, _choose(found), None if found[1:] else found[0])
    known = server if server in names.tool_spellers else names.server_speller.nearest(server)
    on_server = [target for target in names.tools if server_and_tool(target)[0] == known]
    if not tool:
        what = "is a whole server" if known == server else "is no tool that the office lists"
        message = f"{show(text)} {what}. Each tool must be named, as server/tool."
        return BadValueError("bad-tool", message, _choose(on_server or list(names.tools)))
    # Only a slip of one key: "update_issue_comment" looks much like "create_issue_comment".
    slip = known and names.tool_spellers[known].slip(tool)
    meant = f"{known}/{slip}" if slip else None
    if known and (near := names.tool_spellers[known].nearest(tool)):
        on_server.sort(key=lambda target: target != f"{known}/{near}")
    if known == server:
        message = f"{OFFICE_FILE} lists no tool {show(tool)} for {server}."
        return BadValueError("unknown-tool", message, _ASK + _the_list_has(on_server), meant)
    message = f"{show(server)} is not one of the mcp_servers in {OFFICE_FILE}."
    fix = _ASK + _the_list_has(on_server or list(names.tool_spellers))
    return BadValueError("unknown-server", message, fix, meant)


def _respelt(text: str, names: Vocabulary) -> Sequence[str]:
    """The tools that the text names as a client does, with another separator, or alone."""
    bare = text.removeprefix(CLIENT_PREFIX).removeprefix("mcp__").lower()
    return _by_spelling(names).get(bare, ())


@lru_cache(maxsize=16)
def _by_spelling(names: Vocabulary) -> Mapping[str, list[str]]:
    found: dict[str, list[str]] = {}
    for target in names.tools:
        server, tool = server_and_tool(target.lower())
        joined = (f"{server}{joint}{tool}" for joint in ("__", "_", ".", ":", " ", "\\"))
        for spelling in {offered_name(target).lower(), tool, *joined}:
            found.setdefault(spelling, []).append(target)
    return found


def _choose(targets: Sequence[str]) -> str:
    if not targets:
        return f"Remove it, or have a human list the tools under mcp_servers in {OFFICE_FILE}."
    return f"Choose from {_some(targets)}."


def _the_list_has(items: Sequence[str]) -> str:
    return f" The list has {_some(items)}." if items else ""


def _some(items: Sequence[str]) -> str:
    return printable(listing(items, most=8))
