"""The ledger, a page of events at a time."""

import re
from typing import Any

from fastapi import APIRouter, Request, Response

from bot import dates
from bot.office.events import ledger_search
from bot.store import run_history
from bot.web.desk.rendering import PAGE_SIZE, Desk, number
from bot.web.desk.viewer import Viewer

_FILTERS = "text", "kind", "agent", "since", "until"


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/ledger")
    def ledger(request: Request, viewer: Viewer) -> Response:
        query = request.query_params
        given = {name: query.get(name, "").strip() or None for name in _FILTERS}
        try:
            dates.span(given["since"], given["until"], ("From", "To"))
        except dates.DateError as error:
            return desk.page(request, "ledger", 422, mistake=error.sentence)
        arguments = {**given, "before": number(query.get("before")), "limit": PAGE_SIZE}
        found = desk.gate.call(viewer.call, ledger_search, arguments)
        events = [event | {"pieces": _pieces(desk, event)} for event in reversed(found["events"])]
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
            mistake=None,
            runs=runs,
            events=events,
            more=found["more"],
            searched=any(given.values()),
        )


def _pieces(desk: Desk, event: dict[str, Any]) -> list[tuple[str, str | None]]:
    """Its text in parts, each with its link if it has one.

    The office writes a number at the very start of a text or else at its end. Any between them is
    in somebody's own words.
    """
    rest, pieces = event["text"], list[tuple[str, str | None]]()
    for link in reversed(event["links"]):
        name, url = link["text"], link["url"]
        if name.startswith("#"):
            url = desk.bot.forge.pull_url(desk.policy_url, int(name[1:]))
        if found := re.match(rf"(|.*){re.escape(name)}(?!\d)(.*)", rest, re.DOTALL):
            rest, pieces = found[1], [(name, url), (found[2], None), *pieces]
    return [(rest, None), *pieces]
