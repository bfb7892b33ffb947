"""Between a transport and the SDK's session, which is handed only the answers to its requests.

The session would start a task for each request or notification of the server's, without limit.
Here they are dealt with one at a time: a request is declined, and a notification dropped.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import anyio
from mcp import ClientSession, types
from mcp.shared.message import SessionMessage

from bot.mcp_servers.limits import MOST_ITEMS, MOST_VALUES, AnswerError, ServerError

_OFFICE = types.Implementation(name="policybot", version="1")


class Wire(NamedTuple):
    # Raises ServerError when the connection is over.
    incoming: AsyncIterator[types.JSONRPCMessage | SessionMessage]
    send: Callable[[SessionMessage], Awaitable[None]]


def failing(request: types.RequestId, fault: ServerError) -> types.JSONRPCError:
    """An error that carries a fault of ours through the SDK's session.

    No server can imitate it, because its `data` is a Python object.
    """
    error = types.ErrorData(code=types.INTERNAL_ERROR, message="", data=fault)
    return types.JSONRPCError(jsonrpc="2.0", id=request, error=error)


@asynccontextmanager
async def session_on(wire: Wire, tools_changed: asyncio.Event) -> AsyncIterator[ClientSession]:
    """A fault of the wire ends the block, and is raised from it within a group."""
    answers, for_session = anyio.create_memory_object_stream[SessionMessage | Exception]()
    from_session, requests = anyio.create_memory_object_stream[SessionMessage]()

    async def write() -> None:
        async for request in requests:
            await wire.send(request)

    async def read() -> None:
        async for each in wire.incoming:
            received = each if isinstance(each, SessionMessage) else SessionMessage(each)
            match received.message:
                case types.JSONRPCRequest() as request:
                    await wire.send(SessionMessage(_reply_to(request)))
                case types.JSONRPCNotification(method=method):
                    if method == "notifications/tools/list_changed":
                        tools_changed.set()
                case _:
                    with suppress(anyio.BrokenResourceError):
                        await answers.send(_within_limits(received))
        raise ServerError("closed the connection")

    with answers, for_session, from_session, requests:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(write)
            tasks.start_soon(read)
            # Results are passed on as they are. The agent's client holds them to their schemas.
            async with ClientSession(
                for_session, from_session, client_info=_OFFICE, validate_tool_results=False
            ) as session:
                yield session
            tasks.cancel_scope.cancel()


def _reply_to(request: types.JSONRPCRequest) -> types.JSONRPCMessage:
    if request.method == "ping":
        return types.JSONRPCResponse(jsonrpc="2.0", id=request.id, result={})
    message = "The office declines a server's requests, such as sampling, elicitation and roots."
    error = types.ErrorData(code=types.METHOD_NOT_FOUND, message=message)
    return types.JSONRPCError(jsonrpc="2.0", id=request.id, error=error)


def _within_limits(received: SessionMessage) -> SessionMessage:
    """The message, or an error in its place if it holds too many items.

    This comes before the session's own check of each item, which could take seconds.
    """
    match received.message:
        case types.JSONRPCResponse(id=request, result=answer):
            excess = _excess(answer)
        case types.JSONRPCError(id=int() | str() as request, error=error):
            excess = _excess({"data": error.data})
        case _:
            return received
    if excess:
        return SessionMessage(failing(request, AnswerError(f"sent more than {excess}")))
    return received


def _excess(answer: dict[str, Any]) -> str | None:
    for key, what in (("content", "blocks of content"), ("tools", "tools")):
        if isinstance(items := answer.get(key), list) and len(items) > MOST_ITEMS:
            return f"{MOST_ITEMS:,} {what}"
    values: list[Any] = [answer]
    for value in values:
        if isinstance(value, dict | list):
            if len(values) + len(value) > MOST_VALUES:
                return f"{MOST_VALUES:,} JSON values in one answer"
            values += value.values() if isinstance(value, dict) else value
    return None
