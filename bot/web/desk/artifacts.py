"""What agents published: the list, and each artifact's page."""

from pathlib import PurePosixPath
from typing import Any

from fastapi import APIRouter, Request, Response

from bot.office import artifact_vault
from bot.office.artifact_names import legible
from bot.office.operation import RefusalError
from bot.store import artifacts as stored
from bot.store.artifacts import Artifact
from bot.web.desk import artifact_files
from bot.web.desk.artifact_files import file_named, kind_of, new_base, visible
from bot.web.desk.artifact_markdown import MarkdownTooLargeError, rendered
from bot.web.desk.artifact_text import NoTableError, excerpt, is_heading, table
from bot.web.desk.rendering import PAGE_SIZE, Desk, number
from bot.web.desk.viewer import Viewer

_MARKDOWN = (".md", ".markdown")


def add_routes(router: APIRouter, desk: Desk) -> None:
    bot = desk.bot
    artifact_files.add_routes(router, desk)

    @desk.shows(router, "/artifacts")
    def artifacts(request: Request, viewer: Viewer) -> Response:
        query, among = request.query_params, viewer.call.caller.sees
        desk.gate.admit(viewer.call, "artifacts", ("policy:read",))
        # PostgreSQL refuses a NUL, and nothing stored has one.
        agent, text = (query.get(name, "").replace("\0", " ").strip() for name in ("agent", "text"))
        with bot.store.begin() as session:
            found = stored.latest(
                session,
                PAGE_SIZE + 1,
                agent=agent.lower(),
                among=among,
                text=text[:200],
                before=number(query.get("before")),
            )
            values = {
                "artifacts": found[:PAGE_SIZE],
                "more": len(found) > PAGE_SIZE,
                "versions": stored.versions(session, found),
                "agents": stored.publishers(session, among),
            }
        return desk.page(
            request, "artifacts", 200, agent=agent.lower(), text=text, legible=legible, **values
        )

    @desk.shows(router, "/artifacts/{id}")
    def artifact(request: Request, viewer: Viewer) -> Response:
        found = visible(desk, viewer, number(request.path_params["id"]))
        path = file_named(found, request.query_params.get("file") or _front_page(found))
        with bot.store.begin() as session:
            versions = stored.versions(session, [found])[found.id]
        vault = artifact_vault.vault_of(viewer.call, found.agent)
        (state,) = artifact_vault.states(viewer.call, vault, [found])
        kind, shown = kind_of(path), {}
        try:
            # The forge keeps a lost commit's files until it next cleans up.
            if kind.startswith("text/") or state != "kept":
                data = artifact_vault.content(viewer.call, vault, found, path)
                shown = _text(request, found, path, data) if kind.startswith("text/") else {}
        except RefusalError:
            state, shown = "commit-gone" if state == "kept" else state, {"gone": True}
        values = {"artifact": found, "versions": versions, "path": path, "kind": kind, **shown}
        note = artifact_vault.note(found, state)
        return desk.page(request, "artifact", 200, note=note, legible=legible, **values)

    def _text(request: Request, found: Artifact, path: str, data: bytes) -> dict[str, Any]:
        start, suffix = excerpt(data), PurePosixPath(path).suffix.lower()
        if start is None:
            return {"not_utf8": True}
        try:
            if suffix in _MARKDOWN:
                base = new_base(desk, request, found)
                return {"start": start, "html": rendered(start.text, path, found.files, base)}
            if suffix in (".csv", ".tsv") and start.text.strip():
                rows = table(start, "\t" if suffix == ".tsv" else None)
                return {"start": start, "table": rows, "headed": is_heading(rows[0])}
        except NoTableError as error:
            return {"start": start, "why_text": str(error)}
        except MarkdownTooLargeError:
            return {"start": start, "why_text": "it is too large to lay out"}
        return {"start": start}


def _front_page(artifact: Artifact) -> str:
    """A report, rather than its stylesheet or an image that happened to be sent first."""

    def rank(path: str) -> tuple[bool, int, bool]:
        is_page = kind_of(path) == "text/html" or path.lower().endswith(_MARKDOWN)
        return not is_page, path.count("/") * is_page, not path.lower().startswith("index.")

    return min(artifact.files, key=rank)
