"""The office's tools through the official MCP client, over real HTTP."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from bot.errors import BotError

T = TypeVar("T")


def over_mcp(url: str, token: str, use: Callable[[Client], Awaitable[T]]) -> T:
    """Run `use(client)` in a connection of its own, and return its result."""

    async def connect() -> T:
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            return await use(client)

    with ThreadPoolExecutor(1) as pool:  # The caller's thread may run an event loop already.
        return pool.submit(asyncio.run, connect()).result()


@dataclass(frozen=True)
class Tools:
    """The tools as the holder of one token has them."""

    url: str
    token: str = field(repr=False)

    def names(self) -> set[str]:
        return {tool.name for tool in over_mcp(self.url, self.token, Client.list_tools).tools}

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """The result of a call that must succeed."""
        return self._answer(tool, arguments, refused=False)

    def refusal(self, tool: str, /, **arguments: Any) -> Any:
        """The error of a call that must be refused."""
        return self._answer(tool, arguments, refused=True)

    def _answer(self, tool: str, arguments: dict[str, Any], *, refused: bool) -> Any:
        result = over_mcp(self.url, self.token, lambda client: client.call_tool(tool, arguments))
        if result.is_error != refused:
            should = "been refused" if refused else "succeeded"
            raise BotError(f"{tool} should have {should}, and said: {result.structured_content}")
        return result.structured_content
