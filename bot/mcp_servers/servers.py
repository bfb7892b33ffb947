"""Keeps a connection to each configured server, and follows the operator's file."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache

import structlog
from mcp import types

from bot import metrics
from bot.errors import BotError
from bot.mcp_servers.config import Configured, read_servers
from bot.mcp_servers.connection import ServerConnection
from bot.mcp_servers.limits import ServerError
from bot.mcp_servers.masking import Mask, secrets_in
from bot.settings import Settings

log = structlog.get_logger()

# How long a server that is starting for the first time can hold up a list of tools.
LIST_SECONDS = 5
# Before each start in a row that follows a fault.
_PAUSES = (0, 1, 2, 4, 8, 16, 30)
# A connection that has lasted this long is no part of such a row.
_SOUND_SECONDS = 30


@dataclass
class _Upkeep:
    connection: ServerConnection
    # Kept from earlier connections: an agent is better served by a tool that says what is wrong.
    tools: dict[str, types.Tool] | None = None
    failures: int = 0
    logged: str = ""

    @property
    def in_a_row(self) -> int:
        last = self.connection
        sound = last.has_answered or last.retired_at - last.started_at > _SOUND_SECONDS
        return 0 if sound else self.failures

    @property
    def wait(self) -> float:
        pause = _PAUSES[min(self.in_a_row, len(_PAUSES) - 1)]
        return self.connection.retired_at + pause - time.monotonic()


class Servers:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._configured, self._file_fault = settings, Configured(), ""
        self._mask = Mask()
        self._kept: dict[str, _Upkeep] = {}
        self._open: set[ServerConnection] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Servers start ahead of their first call, and nothing waits for that."""
        keeping = asyncio.create_task(self._keep())
        try:
            yield
        finally:
            keeping.cancel()
            for connection in self._open:
                connection.retire(ServerError("was ended with the office"))
            if self._open:
                await asyncio.wait([connection.task for connection in self._open], timeout=2)

    async def tools(self, names: Iterable[str]) -> dict[str, dict[str, types.Tool] | None]:
        """Each configured server's, as last listed, or None if it never has."""
        self._follow_file()
        kept = {name: self._upkeep(name) for name in names if name in self._configured.entries}
        for each in kept.values():
            if each.tools is None and not (each.failures or each.connection.settled.is_set()):
                with suppress(TimeoutError):
                    left = each.connection.started_at + LIST_SECONDS - time.monotonic()
                    await asyncio.wait_for(each.connection.settled.wait(), left)
        return {
            name: each.tools if each.connection.tools is None else each.connection.tools
            for name, each in kept.items()
        }

    def connection(self, name: str) -> ServerConnection:
        """It may still be starting."""
        self._follow_file()
        if name not in self._configured.entries:
            raise ServerError("is not configured")
        kept = self._upkeep(name)
        if fault := kept.connection.fault:
            raise ServerError(f"{fault}, and is tried again in {max(math.ceil(kept.wait), 1)} s")
        return kept.connection

    async def _keep(self) -> None:
        while self._settings.mcp_servers_file:
            self._follow_file()
            for name in self._configured.entries:
                last = self._upkeep(name).connection
                metrics.MCP_SERVER_UP.labels(name).set(last.settled.is_set() and not last.fault)
            await asyncio.sleep(1)

    def _upkeep(self, name: str) -> _Upkeep:
        if name not in self._kept:
            self._kept[name] = _Upkeep(self._connect(name))
        kept = self._kept[name]
        last = kept.connection
        if last.tools is not None:
            kept.tools, kept.logged = last.tools, kept.logged if last.fault else ""
        if last.fault and str(last.fault) != kept.logged:
            log.warning(f"the MCP server {name} {last.fault}")
            kept.logged = str(last.fault)
        if last.entry != self._configured.entries[name]:
            last.retire(ServerError("has a new entry"))
            kept.failures, kept.connection = 0, self._connect(name)
        elif last.fault and kept.wait <= 0:
            kept.failures, kept.connection = kept.in_a_row + 1, self._connect(name)
        return kept

    def _connect(self, name: str) -> ServerConnection:
        connection = ServerConnection(self._configured.entries[name], lambda: self._mask)
        self._open.add(connection)
        connection.task.add_done_callback(lambda _: self._open.discard(connection))
        return connection

    def _follow_file(self) -> None:
        """A file that is being replaced can be missing or cut short. Then the last one stays."""
        try:
            found, self._file_fault = read_servers(self._settings.mcp_servers_file), ""
        except BotError as error:
            if str(error) != self._file_fault:
                log.error(self._mask.text(str(error)))
            found, self._file_fault = self._configured, str(error)
        # Those of every server, old ones and the bot's own too: a server may read any file.
        secrets = found.secrets | own_secrets(self._settings)
        if not secrets <= self._mask.secrets:
            self._mask = Mask(secrets | self._mask.secrets)
        if found == self._configured:
            return
        self._configured = found
        for name in found.faults:
            log.error(f"the MCP server {name} {found.why_not(name)}")
        for name in self._kept.keys() - found.entries.keys():
            self._kept.pop(name).connection.retire(ServerError("is not configured"))
            metrics.MCP_SERVER_UP.labels(name).set(0)


def own_secrets(settings: Settings) -> frozenset[str]:
    return _with_passwords(tuple(settings.secrets))


@lru_cache(maxsize=4)
def _with_passwords(secrets: tuple[str, ...]) -> frozenset[str]:
    addresses = [secret for secret in secrets if "://" in secret]
    return secrets_in(arguments=addresses).union(s for s in secrets if len(s) >= 8)
