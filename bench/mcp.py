"""A call to another MCP server through the office, against an office tool and the server alone."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from bench.measure import Row, medians, timed
from bench.online import offices
from tests.mcp import scripted, third_party
from tests.mcp.lab import Lab

_ROUNDS = 301
_ASKED = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}


def mcp():
    with (
        offices(1) as (office,),
        third_party.time_server_over_http("a-secret-for-the-benchmark") as at_an_address,
        Lab(office).serving() as lab,
    ):
        ada = lab.agent()
        through = {
            "url": f"{lab.server.url}/mcp",
            "headers": {"Authorization": f"Bearer {ada.token}"},
        }
        for kind, entry in (("stdio", third_party.time_server()), ("HTTP", at_an_address)):
            lab.configure(time=entry)
            own, alone, relayed = _side_by_side(
                (through, "colleagues_list", {}),
                (entry, "convert_time", _ASKED),
                (through, "time__convert_time", _ASKED),
            )
            measured = (
                f"{relayed * 1000:.1f} ms; an office tool {own * 1000:.1f} ms; "
                f"the server alone {alone * 1000:.1f} ms"
            )
            work = f"Call to an MCP server over {kind}, less its own time, against an office tool"
            yield Row(work, measured, (relayed - alone) / own, "x", 2)
        yield _during_floods(lab, ada)


def _side_by_side(*calls):
    """Each over a connection that stays open, as an agent's does."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()

    async def connect(entry):
        if "command" in entry:
            server = StdioServerParameters(**entry)
        else:
            http = httpx2.AsyncClient(headers=entry["headers"], trust_env=False)
            await stack.enter_async_context(http)
            server = streamable_http_client(entry["url"], http_client=http)
        return await stack.enter_async_context(Client(server, mode="legacy"))

    def trial(client, name, arguments):
        async def call():
            assert not (await client.call_tool(name, arguments)).is_error

        return timed(lambda: asyncio.run_coroutine_threadsafe(call(), loop).result())

    async def measure():
        async with stack:
            trials = [partial(trial, await connect(entry), *call) for entry, *call in calls]
            return await asyncio.to_thread(medians, *trials, rounds=_ROUNDS)

    try:
        return loop.run_until_complete(measure())
    finally:
        loop.close()


def _during_floods(lab, ada):
    def flood():
        for do in ("endless_line", "endless_notifications", "endless_requests") * 3:
            assert ada.act(do)["error"] == "server-failed"
            assert isinstance(ada.act(), int)

    lab.configure(lab=scripted.entry())
    own = partial(timed, partial(ada.call, "colleagues_list"))
    (quiet,) = medians(own, rounds=_ROUNDS)
    with ThreadPoolExecutor(1) as pool:
        flooding = pool.submit(flood)
        during = sorted(own() for _ in iter(flooding.done, True))
        flooding.result()
    usual = during[len(during) // 2]
    measured = (
        f"{usual * 1000:.1f} ms, at worst {during[-1] * 1000:.0f}; quiet {quiet * 1000:.1f} ms"
    )
    return Row("An office tool while a server floods", measured, usual / quiet, "x")
