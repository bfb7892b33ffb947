"""The application: its routes, and the worker that runs for as long as it does."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from bot import metrics
from bot.connection import Bot
from bot.service.worker import Worker
from bot.web import webhook


def create_app(bot: Bot, *, observe: bool = False) -> FastAPI:
    worker = Worker(bot, observe=observe)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        worker.start()
        yield
        worker.stop()

    # FastAPI's own documentation pages load their scripts from a CDN.
    app = FastAPI(
        title="policybot",
        version=version("policybot"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(webhook.routes(worker, bot.settings.secret, bot.forge.me.id))

    @app.get("/healthz")
    async def healthz(response: Response) -> dict[str, str]:
        """Whether the process is serving and its background work is running."""
        response.status_code = 200 if worker.alive else 503
        return {"status": "ok" if worker.alive else "stopped"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def prometheus() -> Response:
        """Counts and timings in Prometheus's format. They name no agent, repo or person."""
        return Response(generate_latest(metrics.REGISTRY), media_type=CONTENT_TYPE_LATEST)

    return app
