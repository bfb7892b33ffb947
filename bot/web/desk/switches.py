"""The buttons on an agent's page: Suspend, Resume and End now.

What the next page says is read back from the database, because a stop can fail on either side: it
can be on record while the forge hangs, or on the forge while the database takes no write.
"""

import asyncio
from collections.abc import Callable
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from bot.office import admin, approvals
from bot.office.gate import saying_who_is_still_active
from bot.office.operation import RefusalError, Result
from bot.store import Session, requests, suspensions
from bot.web.api import classed
from bot.web.desk.agent import UNFINISHED
from bot.web.desk.rendering import Desk, go_to, number
from bot.web.desk.viewer import Viewer

# How long the browser waits for the forge to follow a stop that is on record.
PATIENCE_SECONDS = 5.0


def add_routes(router: APIRouter, desk: Desk) -> None:
    async def after_stop(
        viewer: Viewer, stop: asyncio.Task[Result], stopped: Callable[[Session], str | None]
    ) -> Response:
        """`stopped` names the agent once the stop is on record."""

        def read_back() -> str | None:
            with desk.bot.store.begin() as session:
                return stopped(session)

        while True:
            await asyncio.wait([stop], timeout=PATIENCE_SECONDS)
            report = stop.result() if stop.done() else None
            if agent := await desk.gate.threads.stop_lookups.run(viewer.key, read_back):
                # An owner may end a window of an agent whose page is not theirs to see.
                return _back_to(f"/agents/{agent}" if viewer.sees(agent) else "/", report)
            if report:
                raise _not_on_record(report)

    @router.post("/agents/{agent}/suspend", openapi_extra=classed("signed-in", "agent:suspend"))
    async def suspend(request: Request) -> Response:
        with saying_who_is_still_active(desk.bot):
            known, fields = await desk.form(request, stop=True)
        agent = request.path_params["agent"]

        def suspended(session: Session) -> str | None:
            return agent if suspensions.get(session, agent) else None

        given = {"agent": agent, "reason": fields.get("reason")}
        stop = await desk.submit(request, known, admin.agent_suspend, **given)
        return await after_stop(known, stop, suspended)

    @router.post("/agents/{agent}/resume", openapi_extra=classed("signed-in", "agent:suspend"))
    async def resume(request: Request) -> Response:
        (known, _), agent = await desk.form(request, stop=False), request.path_params["agent"]
        resuming = await desk.submit(request, known, admin.agent_resume, agent=agent)
        return _back_to(f"/agents/{agent}", await resuming)

    @router.post("/requests/{id}/close", openapi_extra=classed("signed-in", "approval.decide"))
    async def close_window(request: Request) -> Response:
        (known, _), window_id = await desk.form(request, stop=True), request.path_params["id"]

        def closed(session: Session) -> str | None:
            window = requests.get(session, number(window_id) or 0)
            return window.agent if window and not window.open else None

        stop = await desk.submit(request, known, approvals.window_close, id=window_id)
        return await after_stop(known, stop, closed)


def _back_to(path: str, report: Result | None) -> Response:
    left = [f["text"] for f in report["findings"] if f["kind"] != "notice"] if report else []
    response = go_to(f"{path}?{'followed' if report and not left else 'unfinished'}=1")
    if left:
        # Not in the address, where any link could put words on the page.
        text = quote("; ".join(left).encode(errors="replace")[:1200], safe="")
        response.set_cookie(UNFINISHED, text, 60, path=path, httponly=True, samesite="lax")
    return response


def _not_on_record(report: Result) -> RefusalError:
    said = [item["text"] for item in (*report["findings"], *report["actions"])]
    return RefusalError(503, "unavailable", "; ".join(["That is not on record", *said]) + ".")
