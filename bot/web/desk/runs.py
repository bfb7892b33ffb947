"""The list of runs, and one run's record."""

from fastapi import APIRouter, Request, Response

from bot.office import run_records, run_wording
from bot.web.desk.rendering import PAGE_SIZE, Desk, no_such, number
from bot.web.desk.viewer import Viewer
from policy_schema.model.layout import personnel_path


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/runs")
    def runs(request: Request, viewer: Viewer) -> Response:
        query = request.query_params
        agent, before = query.get("agent", "").strip() or None, number(query.get("before"))
        found = desk.call(viewer, run_records.run_list, agent=agent, before=before, limit=PAGE_SIZE)
        return desk.page(request, "runs", 200, only=agent, words=run_wording, **found)

    @desk.shows(router, "/runs/{id}")
    def run(request: Request, viewer: Viewer) -> Response:
        if (run_id := number(request.path_params["id"])) is None:
            raise no_such("run")
        found = desk.call(viewer, run_records.run_show, id=run_id)
        return desk.page(
            request,
            "run",
            run=found,
            personnel_file=personnel_path(found["agent"]),
            words=run_wording,
        )
