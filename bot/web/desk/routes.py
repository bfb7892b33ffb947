"""All of the desk's routes. What would be a refusal in JSON is a page here."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from bot.forge.patience import hurried
from bot.office.gate import as_refusals
from bot.office.operation import RefusalError
from bot.resources import TEMPLATES
from bot.web.api import classed
from bot.web.desk import (
    access,
    agent,
    artifacts,
    ledger,
    needs_you,
    office,
    repo,
    review,
    runs,
    sign_in,
    switches,
    waiting,
)
from bot.web.desk.rendering import HEADERS, Desk, no_such

_STATIC = {"desk.css": "text/css", "desk.js": "text/javascript", "icon.svg": "image/svg+xml"}
# Programs call these, and get the same answer whatever they accept.
_NOT_PAGES = ("api", "mcp", "git", "webhook", "healthz", "metrics", "openapi.json")


def wants_page(request: Request) -> bool:
    first = request.url.path.lstrip("/").partition("/")[0]
    return first not in _NOT_PAGES and "text/html" in request.headers.get("Accept", "")


async def astray(desk: Desk, request: Request, refusal: RefusalError) -> Response:
    """For a request that no page took. Whoever is signed in keeps the desk's links."""
    with suppress(RefusalError), as_refusals(), hurried(waiting.REQUEST_SECONDS):
        await desk.entrance.admit(request, await desk.entrance.on_record(request), urgent=True)
    if refusal.status in (404, 405):
        message = "There is no page at this address. Check its spelling."
        refusal = RefusalError(refusal.status, refusal.code, message)
    return desk.refused(request, refusal)


def routes(desk: Desk) -> APIRouter:
    class PageRoute(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def as_page(request: Request) -> Response:
                try:
                    with as_refusals(), hurried(waiting.REQUEST_SECONDS):
                        return await handle(request)
                except RefusalError as refusal:
                    return desk.refused(request, refusal)

            return as_page

    router = APIRouter(
        route_class=PageRoute, include_in_schema=False, default_response_class=HTMLResponse
    )
    pages = sign_in, needs_you, access, agent, office, switches, artifacts, ledger, review, runs
    for module in (*pages, repo):
        module.add_routes(router, desk)

    @router.get("/static/{name}", openapi_extra=classed("public"))
    async def static(name: str) -> Response:
        if name not in _STATIC:
            raise no_such("file")
        headers = {**HEADERS, "Cache-Control": "max-age=600"}
        return Response(
            (TEMPLATES / "static" / name).read_bytes(), headers=headers, media_type=_STATIC[name]
        )

    return router
