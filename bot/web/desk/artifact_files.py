"""Serves an artifact's files in a sandbox: to a viewer's cookie, and to a ticket in the address."""

import time
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import PurePosixPath
from urllib.parse import quote

import httpx
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from bot.forge.values import User
from bot.office import artifact_vault
from bot.office.allowance import Allowance
from bot.office.artifact_names import among
from bot.office.gate import as_refusals
from bot.office.operation import RefusalError
from bot.store import artifacts
from bot.store.artifacts import Artifact
from bot.web.api import classed
from bot.web.desk import artifact_tickets
from bot.web.desk.artifact_text import excerpt
from bot.web.desk.entrance import COOKIE
from bot.web.desk.rendering import HEADERS, Desk, go_to, no_such, number
from bot.web.desk.viewer import Viewer, vouched_for
from bot.web.desk.waiting import Errand

_TEXTS = "txt md markdown csv tsv json jsonl yaml yml toml xml log sql py js"
# What a browser may show or use. Any other file is a download.
_KINDS = {
    **dict.fromkeys(("html", "htm"), "text/html"),
    **dict.fromkeys(_TEXTS.split(), "text/plain"),
    **dict.fromkeys(("jpg", "jpeg"), "image/jpeg"),
    **{name: f"image/{name}" for name in ("png", "gif", "webp", "avif")},
    **{name: f"font/{name}" for name in ("woff", "woff2", "ttf", "otf")},
    "svg": "image/svg+xml",
    "css": "text/css",
}
_PAGES = ("text/html", "image/svg+xml")
# Apart from the viewer's allowance for calls, which an agent's page must not be able to spend.
_FILES_PER_MINUTE = 1200
# For so long the forge's word on a viewer and a vault holds, so a page's files share one answer.
_TRUSTED_SECONDS = 5
_NOTICE = Markup("<!doctype html><title>Not shown</title><p>{}")
_ENDED = Markup(
    "This address has ended. Reload the desk's page, or in a tab of its own "
    '<a href="{}">open the file again</a>.'
)


def kind_of(path: str) -> str:
    return _KINDS.get(PurePosixPath(path).suffix[1:].lower(), "")


def visible(desk: Desk, viewer: Viewer, artifact_id: int | None) -> Artifact:
    desk.gate.admit(viewer.call, "artifact", ("policy:read",))
    return _found(viewer, artifact_id)


def file_named(artifact: Artifact, given: str) -> str:
    if (path := among(artifact.files, given)) is None:
        raise no_such("file")
    return path


def new_base(desk: Desk, request: Request, artifact: Artifact) -> str:
    """Under it, this viewer's browser gets the artifact's files without a cookie."""
    return _base(
        artifact.id, artifact_tickets.issue(desk.bot, request.cookies[COOKIE], artifact.id)
    )


def add_routes(router: APIRouter, desk: Desk) -> None:
    bot, threads, allowance = desk.bot, desk.gate.threads, Allowance(_FILES_PER_MINUTE)

    @desk.shows(router, "/artifacts/{id}/files/{path:path}")
    def artifact_file(request: Request, viewer: Viewer) -> Response:
        found = visible(desk, viewer, number(request.path_params["id"]))
        path = file_named(found, request.path_params["path"])
        opened = "text/html" in request.headers.get("Accept", "")
        if opened and kind_of(path) in _PAGES and "download" not in request.query_params:
            return go_to(new_base(desk, request, found) + quote(path))
        vault = artifact_vault.vault_of(viewer.call, found.agent)
        return _file(request, path, artifact_vault.content(viewer.call, vault, found, path))

    @lru_cache(maxsize=8)
    def reader(ticket: str, user: User, artifact_id: int, period: int) -> Callable[[str], bytes]:
        viewer = vouched_for(bot, user)
        if viewer is None or not viewer.can("policy:read"):
            raise no_such("artifact")
        found = _found(viewer, artifact_id)
        vault = artifact_vault.vault_of(viewer.call, found.agent)
        read = cache(partial(artifact_vault.content, viewer.call, vault, found))
        return lambda path: read(file_named(found, path))

    def read(ticket: str, user: User, artifact_id: int, path: str) -> bytes:
        period = int(time.monotonic() / _TRUSTED_SECONDS)
        return reader(ticket, user, artifact_id, period)(path)

    @router.get("/artifacts/{id}/view/{ticket}/{path:path}", openapi_extra=classed("ticket"))
    async def artifact_view(request: Request) -> Response:
        try:
            with as_refusals():
                return await view(request)
        except RefusalError as refusal:
            # The desk's own page could not be framed, and would send the ticket as its Referer.
            return HTMLResponse(_NOTICE.format(refusal), refusal.status, _sandboxed())

    async def view(request: Request) -> Response:
        ticket, path = request.path_params["ticket"], request.path_params["path"]
        artifact_id = number(request.path_params["id"]) or 0
        user = await threads.lookups.run(ticket, artifact_tickets.holder, bot, ticket, artifact_id)
        if user is None:
            return _ended(request, f"/artifacts/{artifact_id}/files/{quote(path)}")
        # Under a name of its own, so that a page's files keep none of the viewer's pages waiting.
        allowance.spend(who := f"files:{user.id}")
        reading = partial(read, ticket, user, artifact_id, path)
        data = await Errand(threads.forge_pages, who, reading).result()
        home = httpx.URL(bot.settings.browser_url)
        own = f"{home.scheme}://{home.netloc.decode()}{_base(artifact_id, ticket)}"
        response = _file(request, path, data, own)
        # A font is fetched with CORS, and the page has no origin to name.
        response.headers["Access-Control-Allow-Origin"] = "*"
        return response


def _found(viewer: Viewer, artifact_id: int | None) -> Artifact:
    with viewer.call.bot.store.begin() as session:
        found = artifacts.get(session, artifact_id or 0)
    if found is None or not viewer.sees(found.agent):
        raise no_such("artifact")
    return found


def _base(artifact_id: int, ticket: str) -> str:
    return f"/artifacts/{artifact_id}/view/{ticket}/"


def _ended(request: Request, lasting: str) -> Response:
    """A tab sends the cookie, and so gets a new ticket. A sandboxed frame does not."""
    if request.headers.get("Sec-Fetch-Dest") == "document":
        return go_to(lasting)
    return HTMLResponse(_NOTICE.format(_ENDED.format(lasting)), 403, _sandboxed())


def _file(request: Request, path: str, data: bytes, own: str = "") -> Response:
    kind, headers = kind_of(path), _sandboxed(own)
    unreadable = kind in ("text/plain", "text/html") and excerpt(data) is None
    if not kind or unreadable or "download" in request.query_params:
        name = quote(PurePosixPath(path).name)
        headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{name}"
    return Response(data, headers=headers, media_type=kind or "application/octet-stream")


def _sandboxed(own: str = "") -> dict[str, str]:
    """`sandbox` leaves a file no origin, no scripts and no forms, even in a tab of its own."""
    policy = (
        f"sandbox; default-src 'none'; style-src {own} 'unsafe-inline'; img-src {own} data:; "
        f"font-src {own} data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    )
    return HEADERS | {
        "Content-Security-Policy": policy,
        "Referrer-Policy": "no-referrer",
        # Chromium connects to a frame's host before the policy refuses the frame, and a host's
        # name can carry data. The redirect is the one to a new ticket.
        "Connection-Allowlist": "(response-origin);redirects=allow",
        "X-DNS-Prefetch-Control": "off",
    }
