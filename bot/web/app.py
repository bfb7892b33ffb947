"""The application: its routes, and the worker that runs for as long as it does."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from bot import metrics
from bot.context import Bot
from bot.gateway.relay import Gateway
from bot.gateway.tools import ToolRelay
from bot.office.gate import Gate
from bot.office.operation import RefusalError
from bot.web import api, git, mcp, webhook
from bot.web.desk import routes as pages
from bot.web.desk.rendering import Desk
from bot.web.health import Health
from bot.worker import Worker


def create_app(bot: Bot) -> FastAPI:
    worker, gate, gateway = Worker(bot), Gate(bot), Gateway(bot)
    health, asking = Health(bot, worker), ThreadPoolExecutor(1, "healthz")
    tool_relay, desk = ToolRelay(gate), Desk(gate)
    mcp_sessions = mcp.sessions(gate, tool_relay)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker.start()
        async with tool_relay.servers.running(), mcp_sessions.run():
            yield
        await gateway.upstream.close()
        worker.stop()

    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(
        title="policybot",
        version=version("policybot"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(webhook.routes(worker, lambda: bot.settings.secret, bot.forge))
    app.include_router(git.routes(gateway))
    app.include_router(api.routes(gate))
    app.include_router(pages.routes(desk))
    app.include_router(mcp.routes(gate, mcp_sessions))

    @app.exception_handler(RefusalError)
    async def refusal(request: Request, error: RefusalError) -> Response:
        return api.refused(error)

    @app.exception_handler(HTTPException)
    async def misdirected(request: Request, error: HTTPException) -> Response:
        # The phrase for 413 differs between Python versions.
        phrase = "too large" if error.status_code == 413 else HTTPStatus(error.status_code).phrase
        code = phrase.lower().replace(" ", "-")
        why = RefusalError(error.status_code, code, error.detail)
        is_page = pages.wants_page(request)
        response = await pages.astray(desk, request, why) if is_page else api.refused(why)
        response.headers.update(error.headers or {})
        return response

    @app.get("/healthz", openapi_extra=api.classed("public"))
    async def healthz(response: Response) -> dict[str, str | list[str]]:
        """The `status`, and any `problems`. 503 if the bot cannot work until someone mends it."""
        # On a thread of its own, so that it is answered however busy the calls keep the others.
        status, problems = await asyncio.get_running_loop().run_in_executor(asking, health.report)
        response.status_code = 200 if status in ("ok", "degraded") else 503
        return {"status": status, "problems": problems} if problems else {"status": status}

    @app.get("/metrics", response_class=PlainTextResponse, openapi_extra=api.classed("public"))
    async def prometheus() -> Response:
        """Counts and timings in Prometheus's format. They name no agent, repo or person."""
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)

    return app
