"""Other servers' tools as tools of the office: which an agent is offered, and the way of a call.

A call waits for its server on the event loop, and holds no thread meanwhile.
"""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import pydantic_core
from mcp import MCPError, types

from bot import metrics
from bot.gateway.tool_record import CallOutcome, ToolRecord, ToolUse, not_granted
from bot.mcp_servers.connection import ServerConnection, SessionLostError
from bot.mcp_servers.limits import AnswerError, ServerError
from bot.mcp_servers.servers import Servers
from bot.office.gate import Gate, as_refusals
from bot.office.operation import Call, RefusalError, invalid
from bot.office.threads import Pool, begun
from policy_schema.catalog.mcp import MCP_USE, offered_name, server_and_tool
from policy_schema.catalog.powers import targets

# To one server. The others wait for a place, within their own time.
MOST_AT_ONCE, MOST_OF_ONE_AGENT = 32, 8
_LOOK_SECONDS = 0.5


class _Attempt:
    """How far a call has come."""

    def __init__(self, use: ToolUse) -> None:
        self.use, self.sent = use, False


class ToolRelay:
    def __init__(self, gate: Gate) -> None:
        self.servers = Servers(gate.bot.settings)
        self._gate, self._record = gate, ToolRecord(gate)
        # Apart, so that looking for a lost power queues behind no write.
        self._reads, self._writes = Pool(4, 1), Pool(8, 2)
        self._places: WeakValueDictionary[tuple[str, ...], asyncio.Semaphore]
        self._places = WeakValueDictionary()
        # The calls that servers are working on. Each is told here if it loses its power.
        self._at_work: dict[asyncio.Future[RefusalError], ToolUse] = {}
        self._watching: asyncio.Task[None] | None = None

    async def offered(self, call: Call) -> list[types.Tool]:
        if MCP_USE not in call.caller.capabilities:
            return []
        names = {server_and_tool(target)[0] for target in targets(call.caller.powers, MCP_USE)}
        known, offered = await self.servers.tools(names), []
        for target in await self._reads.run(call.caller.key, self._still_held, call.caller.name):
            server, name = server_and_tool(target)
            tools = known.get(server, {})
            if tool := _stand_in(target) if tools is None else tools.get(name):
                # The office runs no call as a task, whatever the server could.
                changes = {"name": offered_name(target), "execution": None}
                offered.append(tool.model_copy(update=changes))
        return offered

    async def call(
        self, call: Call, target: str, arguments: dict[str, Any] | None
    ) -> types.CallToolResult:
        """Raises RefusalError, or the server's own MCPError."""
        self._gate.count(call)
        caller = call.caller
        use = ToolUse(caller.name, caller.token_id or 0, target)
        try:
            if use.power not in caller.powers:
                raise not_granted(target)
            _check_sendable(arguments)
            # If the agent hangs up, the call still comes to its end and is put on record.
            relaying = begun(self._relay(_Attempt(use), arguments))
            relaying.add_done_callback(lambda done: done.cancelled() or done.exception())
            return await asyncio.shield(relaying)
        except RefusalError as refusal:
            if refusal.status == 403:
                name = offered_name(target)
                await self._writes.run(caller.key, self._gate.record_denial, call, name, refusal)
            raise

    def _still_held(self, agent: str) -> list[str]:
        bot = self._gate.bot
        with as_refusals():
            return sorted(targets(bot.wanted(bot.in_force()).powers(agent), MCP_USE))

    async def _relay(
        self, attempt: _Attempt, arguments: dict[str, Any] | None
    ) -> types.CallToolResult:
        use = attempt.use
        try:
            try:
                result = await self._ask(attempt, arguments)
            except SessionLostError:
                result = await self._ask(attempt, arguments)
        except MCPError:
            await self._end(use, "error")
            raise
        except ServerError as fault:
            await self._end(use, "failed" if attempt.sent else "unavailable", str(fault))
            raise _failure(attempt, fault) from None
        except RefusalError as refusal:
            if not attempt.sent:
                raise
            await self._end(use, "withheld")
            raise refusal.followed_by(_WITHHELD) from None
        await self._end(use, "error" if result.is_error else "ok")
        return result

    async def _ask(
        self, attempt: _Attempt, arguments: dict[str, Any] | None
    ) -> types.CallToolResult:
        use = attempt.use
        connection = self.servers.connection(use.server)
        seconds, sent_at = connection.entry.seconds, None
        try:
            async with (
                asyncio.timeout(seconds),
                self._place(MOST_OF_ONE_AGENT, use.server, use.agent),
                self._place(MOST_AT_ONCE, use.server),
            ):
                if connection.fault:  # While this call waited for its place.
                    connection = self.servers.connection(use.server)
                await connection.settled.wait()
                if connection.fault:
                    raise ServerError(str(connection.fault))
                with connection.held():
                    if not attempt.sent:
                        await self._writes.run(use.agent, self._record.sending, use)
                    elif losses := await self._reads.run(use.agent, self._record.losses, use):
                        raise losses[use]
                    attempt.sent, sent_at = True, time.monotonic()
                    return await self._watched(use, connection, arguments)
        except TimeoutError:
            fault = ServerError(f"did not answer within {seconds:g} s")
            if sent_at is None:
                raise fault from None
            if time.monotonic() - sent_at < seconds / 2 and connection.silent_seconds < seconds:
                why = f"was busy, and this call waited for most of its {seconds:g} s"
                raise ServerError(why) from None
            connection.retire(fault)  # It may hang for good.
            raise fault from None

    def _place(self, most: int, *key: str) -> asyncio.Semaphore:
        return self._places.setdefault(key, asyncio.Semaphore(most))

    async def _watched(
        self, use: ToolUse, connection: ServerConnection, arguments: dict[str, Any] | None
    ) -> types.CallToolResult:
        asking = asyncio.create_task(connection.call(use.tool, arguments))
        asking.add_done_callback(lambda done: done.cancelled() or done.exception())
        lost: asyncio.Future[RefusalError] = asyncio.Future()
        self._at_work[lost] = use
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            either: list[asyncio.Future[Any]] = [asking, lost]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if lost.done():
                raise lost.result()
            return asking.result()
        finally:
            del self._at_work[lost]
            asking.cancel()

    async def _watch(self) -> None:
        """One look for all calls, so that many slow ones cost the others no more than one does."""
        while self._at_work:
            await asyncio.sleep(_LOOK_SECONDS)
            calls = dict(self._at_work)
            # If the database fails, the look at the end of each call decides.
            with suppress(RefusalError):
                losses = await self._reads.run("", self._record.losses, *calls.values())
                for lost, use in calls.items():
                    if use in losses and not lost.done():
                        lost.set_result(losses[use])

    async def _end(self, use: ToolUse, outcome: CallOutcome, why: str = "") -> None:
        try:
            refusal = await self._writes.run(use.agent, self._record.ended, use, outcome, why)
        except RefusalError as failure:
            if outcome == "unavailable":
                raise
            refusal = failure
        metrics.MCP_CALLS.labels(use.server, "withheld" if refusal else outcome).inc()
        if refusal:
            raise refusal.followed_by(_WITHHELD) from None


_WITHHELD = "The call had been sent and may have taken effect, but its answer is withheld."


def _stand_in(target: str) -> types.Tool:
    """A placeholder for a granted tool whose server has yet to answer.

    A client lists tools only once, so a run that began without the tool would never get it.
    """
    description = (
        f"The tool {target}. Its server had not answered when this list was made, so its arguments "
        "are not known. A call goes through once the server is up, or says what is wrong."
    )
    schema = {"type": "object", "additionalProperties": True}
    return types.Tool(name=target, description=description, input_schema=schema)


def _check_sendable(arguments: dict[str, Any] | None) -> None:
    """Refuses arguments that would fail in transit and break the connection that agents share."""
    try:
        pydantic_core.from_json(json.dumps([[[arguments]]], allow_nan=False))
    except (ValueError, RecursionError):
        message = "The arguments hold NaN, an infinity or broken Unicode, or are nested too deeply."
        raise invalid(message) from None


def _failure(attempt: _Attempt, fault: ServerError) -> RefusalError:
    what = f"The server {attempt.use.server} {fault}."
    if not attempt.sent:
        message = f"{what} The call was not made. Try again later, or tell a lead."
        return RefusalError(503, "server-unavailable", message)
    advice = "ask for less or in another way" if isinstance(fault, AnswerError) else "try again"
    message = f"{what} The call may have taken effect; if it is safe to repeat, {advice}."
    return RefusalError(502, "server-failed", message)
