"""Asks servers for their tools once, all at the same time, for a command."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field

from mcp import types

from bot.mcp_servers.config import Configured
from bot.mcp_servers.connection import ServerConnection
from bot.mcp_servers.limits import ServerError
from bot.mcp_servers.masking import Mask


@dataclass(frozen=True)
class Surveyed:
    tools: dict[str, types.Tool] = field(default_factory=dict)
    # What follows the server's name, if it could not be asked.
    fault: str = ""


def survey(configured: Configured, names: Iterable[str]) -> dict[str, Surveyed]:
    mask, names = Mask(configured.secrets), list(names)

    async def ask(name: str) -> Surveyed:
        if name not in configured.entries:
            return Surveyed(fault=configured.why_not(name))
        connection = ServerConnection(configured.entries[name], lambda: mask)
        await connection.settled.wait()
        connection.retire(ServerError("is no longer needed"))
        await asyncio.wait([connection.task])
        if connection.tools is not None:
            return Surveyed(connection.tools)
        said = f"; it said: {connection.last_words}" if connection.last_words else ""
        return Surveyed(fault=f"{connection.fault}{said}")

    async def ask_all() -> list[Surveyed]:
        return await asyncio.gather(*map(ask, names))

    return dict(zip(names, asyncio.run(ask_all()), strict=True))
