"""What the office asks of a server, and how it tells the server's errors from faults on the way."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from mcp import ClientSession, MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from bot.mcp_servers.http import fault_behind
from bot.mcp_servers.limits import (
    MESSAGE_BYTES,
    MOST_ITEMS,
    MOST_PAGES,
    AnswerError,
    ServerError,
    unreadable,
)
from bot.mcp_servers.masking import Mask

_WANTS_INPUT = (types.URL_ELICITATION_REQUIRED, types.MISSING_REQUIRED_CLIENT_CAPABILITY)
# They are about the office's request. The agent's client would take them for its own, and retry.
_OF_THE_CONNECTION = (types.HEADER_MISMATCH, types.UNSUPPORTED_PROTOCOL_VERSION)
# How the SDK's own errors begin. They go on to quote a part of what was sent, which no mask finds.
_UNREADABLE = ("Failed to parse", "Unexpected content type", "server answered a request with 202")
_REDIRECTED = "Redirect to "


async def greet(session: ClientSession) -> None:
    """The old handshake first: older servers may end, or say nothing, on an unknown request."""
    try:
        await session.initialize()
    except MCPError as error:
        if not _is_from_server(error):
            raise
        try:
            await session.discover()
        except MCPError:
            raise error from None


async def tools(session: ClientSession, mask: Mask) -> dict[str, types.Tool]:
    found: dict[str, types.Tool] = {}
    cursor, size = None, 0
    if session.server_capabilities and session.server_capabilities.tools is None:
        return found
    for _ in range(MOST_PAGES):
        params = types.PaginatedRequestParams(cursor=cursor) if cursor else None
        page = await session.list_tools(params=params)
        dumped = [_dumped(tool) for tool in page.tools]
        size += len(json.dumps(dumped))
        # By the unmasked name: with the password `postgres`, `postgres_query` is still a tool.
        masked = map(types.Tool.model_validate, await asyncio.to_thread(mask.value, dumped))
        found.update(zip((tool.name for tool in page.tools), masked, strict=True))
        if size > MESSAGE_BYTES or len(found) > MOST_ITEMS:
            break
        if not (cursor := page.next_cursor):
            return found
    most = f"{MOST_ITEMS:,} tools, {MOST_PAGES} pages or {MESSAGE_BYTES >> 20} MiB"
    raise ServerError(f"lists more than {most}")


async def call(
    session: ClientSession, tool: str, arguments: dict[str, Any] | None, mask: Callable[[], Mask]
) -> types.CallToolResult:
    result = await session.call_tool(tool, arguments, allow_input_required=True)
    while isinstance(result, types.InputRequiredResult):
        if result.input_requests or result.request_state is None:
            raise _wants_input()
        # It needs nothing but time, and goes on from this state.
        await asyncio.sleep(0.25)
        result = await session.call_tool(
            tool, arguments, request_state=result.request_state, allow_input_required=True
        )
    # The answer that the agent gets is the office's, and is stamped as such.
    (result.meta or {}).pop(types.SERVER_INFO_META_KEY, None)
    result.meta = result.meta or None
    return await asyncio.to_thread(_masked, result, mask())


def _masked(result: types.CallToolResult, mask: Mask) -> types.CallToolResult:
    masked = mask.value(dumped := _dumped(result))
    return result if masked is dumped else types.CallToolResult.model_validate(masked)


def _dumped(model: types.Tool | types.CallToolResult) -> dict[str, Any]:
    return model.model_dump(by_alias=True, mode="json", exclude_unset=True)


def servers_own(error: Exception, mask: Mask) -> MCPError | None:
    """The error, masked, if it is the server's answer and fit to be passed on."""
    if not isinstance(error, MCPError) or not _is_from_server(error):
        return None
    if error.code in _WANTS_INPUT + _OF_THE_CONNECTION:
        return None
    return MCPError(error.code, mask.text(error.message), mask.value(error.data))


def _is_from_server(error: MCPError) -> bool:
    return not (
        isinstance(error, ConnectionClosedError | SessionNotFoundError)
        or isinstance(error.data, ServerError)
        or error.message.startswith((*_UNREADABLE, _REDIRECTED))
    )


def is_cut_off(error: BaseException | None) -> bool:
    """Whether the session ended under a request, which says nothing of why."""
    return isinstance(error, ConnectionClosedError) and error.message == "Connection closed"


def closed() -> ServerError:
    return ServerError("closed the connection")


def _wants_input() -> AnswerError:
    return AnswerError("asked for sampling, elicitation or roots, which the office declines")


def fault_of(error: BaseException) -> ServerError:
    match error:
        case BaseExceptionGroup(exceptions=inner):
            return fault_of(inner[0])
        case ServerError() as fault:
            return fault
        case MCPError(data=ServerError() as fault):
            return fault
        case ConnectionClosedError(__cause__=cause):
            return fault_behind(cause) if cause else closed()
        case SessionNotFoundError():
            return ServerError("has lost its session")
        case MCPError(code=code) if code in _WANTS_INPUT:
            return _wants_input()
        case MCPError(message=message) if message.startswith(_REDIRECTED):
            return ServerError("redirects to another address, which the office does not follow")
        case MCPError(code=code, message=message) if not message.startswith(_UNREADABLE):
            return ServerError(f"turned the office away with the error {code}")
        case MCPError() | ValidationError():
            return unreadable()
        case RuntimeError() if "protocol version" in str(error):
            return ServerError("speaks no version of MCP that the office knows")
    return ServerError(f"could not be used ({type(error).__name__})")
