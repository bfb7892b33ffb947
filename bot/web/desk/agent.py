"""One agent: its powers and their sources, its windows, its runs, and the switch that stops it."""

import json
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from sqlalchemy import select

from bot.office import admin, approvals
from bot.office.operation import Result
from bot.service import run_records
from bot.service.holdings import Holding, holdings
from bot.store.in_force import open_windows, powers_of
from bot.store.tables import OpenFinding, Run, Suspension
from bot.web.api import classed
from bot.web.desk.site import Site, go_to, no_such
from policy_schema import CATALOG, Power
from policy_schema.powers import targets


def add_routes(router: APIRouter, site: Site) -> None:
    @router.get("/agents/{agent}", openapi_extra=classed("signed-in"))
    def agent_page(request: Request) -> Response:
        viewer, agent = site.viewer(request), request.path_params["agent"]
        now = viewer.call.now
        if agent not in now.policy.agents:
            raise no_such("agent")
        compiled = site.call(viewer, admin.policy_compiled, agent=agent)
        with site.bot.store.begin() as session:
            windows = open_windows(session, agent)
            values = {
                # Without its windows: one that gives write would hide a standing read.
                "powers": _in_words(holdings(session, replace(now, windows={}), agent)),
                "runs": session.scalars(
                    select(Run).filter_by(agent=agent).order_by(Run.id.desc()).limit(20)
                ).all(),
                "troubles": session.scalars(
                    select(OpenFinding).filter_by(agent=agent).where(OpenFinding.kind != "notice")
                ).all(),
                "spent": run_records.spent_today(session, agent),
                "suspension": session.get(Suspension, agent),
            }
        return site.page(
            request,
            "agent",
            200,
            agent=now.policy.agents[agent],
            standing=now.status(agent),
            commit=now.commit,
            windows=[(window, _sentences(powers_of(window))) for window in windows],
            compiled=compiled,
            settings=json.dumps(compiled["settings"], indent=2),
            **values,
        )

    @router.post("/agents/{agent}/suspend", openapi_extra=classed("signed-in", "agent:suspend"))
    async def suspend(request: Request) -> Response:
        (viewer, fields), agent = await site.form(request), request.path_params["agent"]
        report = await run_in_threadpool(
            site.call, viewer, admin.agent_suspend, agent=agent, reason=fields.get("reason")
        )
        return _back_to(agent, report)

    @router.post("/agents/{agent}/resume", openapi_extra=classed("signed-in", "agent:suspend"))
    async def resume(request: Request) -> Response:
        (viewer, _), agent = await site.form(request), request.path_params["agent"]
        report = await run_in_threadpool(site.call, viewer, admin.agent_resume, agent=agent)
        return _back_to(agent, report)

    @router.post("/requests/{id}/close", openapi_extra=classed("signed-in", "approval.decide"))
    async def close_window(request: Request) -> Response:
        viewer, _ = await site.form(request)
        closed = await run_in_threadpool(
            site.call, viewer, approvals.window_close, id=request.path_params["id"]
        )
        return go_to(f"/agents/{closed['agent']}")


def _back_to(agent: str, report: Result) -> Response:
    return go_to(f"/agents/{agent}{'?unfinished=1' if report['failed'] else ''}")


def _sentences(powers: frozenset[Power]) -> list[str]:
    names = sorted({power.capability for power in powers})
    return [CATALOG[name].sentence(targets(powers, name)) for name in names]


def _in_words(held: list[Holding]) -> list[tuple[str, Holding]]:
    """One sentence for each capability and approval."""
    groups: dict[tuple[object, ...], list[Holding]] = {}
    for holding in held:
        groups.setdefault((holding.capability, holding.commit), []).append(holding)
    return [
        (
            CATALOG[group[0].capability].sentence([h.target for h in group]),
            replace(group[0], line=min(h.line or 1 for h in group)),
        )
        for group in sorted(groups.values(), key=lambda group: group[0].line or 0)
    ]
