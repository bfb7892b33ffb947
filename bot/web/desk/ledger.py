"""The ledger, a page of events at a time."""

from fastapi import APIRouter, Request, Response

from bot.office import admin
from bot.store import run_history
from bot.web.desk.rendering import PAGE_SIZE, Desk, number
from bot.web.desk.viewer import Viewer


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/ledger")
    def ledger(request: Request, viewer: Viewer) -> Response:
        query = request.query_params
        given = {name: query.get(name, "").strip() or None for name in ("text", "kind", "agent")}
        arguments = {**given, "before": number(query.get("before")), "limit": PAGE_SIZE + 1}
        events = desk.gate.call(viewer.call, admin.ledger_search, arguments)["events"][::-1]
        with desk.bot.store.begin() as session:
            ids = [event["id"] for event in events]
            runs = run_history.runs_behind(session, ids, viewer.call.caller.sees)
        # The ledger has shown them only if their agent, which is the run's, may be seen.
        runs |= {
            e["id"]: e["data"]["run"]
            for e in events
            if e["kind"].startswith("run.") and "run" in e["data"]
        }
        return desk.page(
            request,
            "ledger",
            runs=runs,
            events=events[:PAGE_SIZE],
            more=len(events) > PAGE_SIZE,
            searched=any(given.values()),
        )
