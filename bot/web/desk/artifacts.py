"""What agents published: the list, and each artifact's files."""

import csv
from io import StringIO
from pathlib import PurePosixPath
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from bot.office.artifacts import content as published
from bot.store import artifacts as stored_artifacts
from bot.store.artifacts import Artifact
from bot.web.desk.rendering import HEADERS, PAGE_SIZE, Desk, no_such, number
from bot.web.desk.viewer import Viewer

# What a browser may show. Any other file is a download.
_SHOWN = {
    **dict.fromkeys((".html", ".htm"), "text/html"),
    **dict.fromkeys((".txt", ".md", ".csv", ".tsv", ".json", ".yaml", ".log"), "text/plain"),
    **dict.fromkeys((".jpg", ".jpeg"), "image/jpeg"),
    **{f".{name}": f"image/{name}" for name in ("png", "gif", "webp")},
    ".svg": "image/svg+xml",
}
# `sandbox` gives the file an origin of its own, with no scripts and no forms, even in its own tab.
_AGENTS_FILE = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
)
_LONGEST_TEXT = 100_000


def add_routes(router: APIRouter, desk: Desk) -> None:
    bot = desk.bot

    def visible(request: Request, viewer: Viewer) -> Artifact:
        desk.gate.admit(viewer.call, "artifact", ("policy:read",))
        with bot.store.begin() as session:
            found = stored_artifacts.get(session, number(request.path_params["id"]) or 0)
        if found is None or not viewer.sees(found.agent):
            raise no_such("artifact")
        return found

    def content(viewer: Viewer, artifact: Artifact, path: str) -> bytes:
        if path not in artifact.files:
            raise no_such("file")
        return published(viewer.call, artifact, path)

    @desk.shows(router, "/artifacts")
    def artifacts(request: Request, viewer: Viewer) -> Response:
        query = request.query_params
        desk.gate.admit(viewer.call, "artifacts", ("policy:read",))
        with bot.store.begin() as session:
            found = stored_artifacts.latest(
                session,
                PAGE_SIZE + 1,
                agent=query.get("agent"),
                among=viewer.call.caller.sees,
                before=number(query.get("before")),
            )
        return desk.page(
            request, "artifacts", artifacts=found[:PAGE_SIZE], more=len(found) > PAGE_SIZE
        )

    @desk.shows(router, "/artifacts/{id}")
    def artifact(request: Request, viewer: Viewer) -> Response:
        found = visible(request, viewer)
        path = request.query_params.get("file") or next(iter(found.files))
        if path not in found.files:
            raise no_such("file")
        kind = _SHOWN.get(PurePosixPath(path).suffix.lower(), "")
        data = content(viewer, found, path) if kind == "text/plain" else b""
        text = data.decode("utf-8-sig", "replace")
        values = {
            "path": path,
            "kind": kind,
            "text": text[:_LONGEST_TEXT],
            "table": list(csv.reader(StringIO(text[:_LONGEST_TEXT], newline="")))
            if path.lower().endswith(".csv")
            else None,
            "cut": len(text) > _LONGEST_TEXT,
        }
        return desk.page(request, "artifact", 200, artifact=found, **values)

    @desk.shows(router, "/artifacts/{id}/files/{path:path}")
    def artifact_file(request: Request, viewer: Viewer) -> Response:
        path = PurePosixPath(request.path_params["path"])
        data = content(viewer, visible(request, viewer), str(path))
        kind = _SHOWN.get(path.suffix.lower())
        headers = {**HEADERS, "Content-Security-Policy": _AGENTS_FILE}
        if kind is None or "download" in request.query_params:
            headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(path.name)}"
        return Response(data, headers=headers, media_type=kind or "application/octet-stream")
