"""One session with one server, from its start to its end, in a task of its own.

After a fault it takes no new call, and it ends when the last one that it has is over. Whatever
leaves this module is masked, or is in words of ours.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from mcp import ClientSession, types
from mcp.shared.exceptions import SessionNotFoundError

from bot.mcp_servers import requests
from bot.mcp_servers.config import ServerEntry
from bot.mcp_servers.http import over_http
from bot.mcp_servers.limits import START_SECONDS, AnswerError, ServerError
from bot.mcp_servers.masking import Mask
from bot.mcp_servers.messages import session_on
from bot.mcp_servers.stdio import over_stdio
from policy_schema.model.problems import printable

_RELIST_SECONDS = 60
_STDERR_KEPT = 2**16

# They write addresses, and the text of messages that they cannot read, into their warnings.
for _library in map(logging.getLogger, ("mcp.client", "client", "httpx2", "httpcore2")):
    _library.addHandler(logging.NullHandler())
    _library.propagate = False


class SessionLostError(ServerError):
    """The server turned the request away unread, so it is safe to send it again."""


class ServerConnection:
    def __init__(self, entry: ServerEntry, mask: Callable[[], Mask]) -> None:
        self.entry, self._mask = entry, mask
        self.started_at = self.retired_at = time.monotonic()
        # By the server's own names. None until they have been listed.
        self.tools: dict[str, types.Tool] | None = None
        self.fault: ServerError | None = None
        self.has_answered = False
        self._silent_since: float | None = None
        # Set once it is ready, or has failed.
        self.settled = asyncio.Event()
        self._session: ClientSession | None = None
        self._calls, self._stderr = 0, b""
        self._news = asyncio.Event()
        self._broken: asyncio.Future[ServerError] = asyncio.Future()
        self.task = asyncio.create_task(self._run())

    @property
    def silent_seconds(self) -> float:
        """Since the first call that was sent after its last answer."""
        return time.monotonic() - self._silent_since if self._silent_since else 0

    def retire(self, fault: ServerError) -> None:
        if self.fault is None:
            self.fault, self.retired_at = fault, time.monotonic()
        self.settled.set()
        self._end_if_idle()

    @contextmanager
    def held(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self._end_if_idle()

    async def call(self, tool: str, arguments: dict[str, Any] | None) -> types.CallToolResult:
        """The connection must be ready, and held by the caller. An MCPError is the server's own."""
        assert self._session
        if self._broken.done():
            raise self._broken.result().with_traceback(None)
        self._silent_since = self._silent_since or time.monotonic()
        asking = asyncio.create_task(requests.call(self._session, tool, arguments, self._mask))
        # Not awaited when it is given up: the SDK first tells the server, which may not listen.
        asking.add_done_callback(lambda done: done.cancelled() or done.exception())
        try:
            either: list[asyncio.Future[Any]] = [asking, self._broken]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not asking.done() or requests.is_cut_off(asking.exception()):
                await asyncio.wait([self._broken], timeout=1)
                raise self._broken.result() if self._broken.done() else requests.closed()
            result = asking.result()
        except SessionNotFoundError:
            self.retire(lost := SessionLostError("has lost its session"))
            raise lost from None
        except Exception as error:
            if own := requests.servers_own(error, self._mask()):
                self.has_answered, self._silent_since = True, None
                raise own from None
            if not isinstance(fault := requests.fault_of(error), AnswerError):
                self.retire(fault)
            raise fault.with_traceback(None) from None
        finally:
            asking.cancel()
        self.has_answered, self._silent_since = True, None
        return result

    @property
    def last_words(self) -> str:
        """The end of its stderr, for the operator's terminal."""
        lines = self._mask().text(self._stderr.decode(errors="replace")).strip().splitlines()
        return printable(" | ".join(line.strip() for line in lines[-3:])[-400:])

    def _end_if_idle(self) -> None:
        if self.fault and not self._calls:
            self._break(self.fault)

    def _break(self, fault: ServerError) -> None:
        if not self._broken.done():
            self._broken.set_result(fault)
            self.retire(fault)

    def _hear(self, piece: bytes) -> None:
        self._stderr = (self._stderr + piece)[-_STDERR_KEPT:]

    async def _run(self) -> None:
        entry = self.entry
        try:
            async with over_http(entry) if entry.url else over_stdio(entry, self._hear) as wire:
                # Caught here, so that calls hear of it before the server has been ended.
                try:
                    async with session_on(wire, self._news) as self._session:
                        listing = asyncio.create_task(self._follow_tools(self._session))
                        try:
                            await asyncio.wait([self._broken])
                        finally:
                            listing.cancel()
                except Exception as error:
                    self._break(requests.fault_of(error))
                finally:
                    # A server that does not answer the goodbye is not waited for.
                    asyncio.get_running_loop().call_later(4, self.task.cancel)
        except Exception as error:
            self._break(requests.fault_of(error))
        finally:
            self._break(requests.closed())

    async def _follow_tools(self, session: ClientSession) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                await requests.greet(session)
                self.tools = await requests.tools(session, self._mask())
            self.settled.set()
            while not self.fault:
                await asyncio.sleep(1)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._news.wait(), _RELIST_SECONDS)
                self._news.clear()
                async with asyncio.timeout(START_SECONDS):
                    self.tools = await requests.tools(session, self._mask())
        except TimeoutError:
            self.retire(ServerError(f"did not list its tools within {START_SECONDS} s"))
        except Exception as error:
            if requests.is_cut_off(error):
                await asyncio.wait([self._broken], timeout=1)  # The transport knows why.
            if own := requests.servers_own(error, self._mask()):
                self._hear(f"\n{own.message}".encode(errors="replace"))
            self.retire(requests.fault_of(error))
