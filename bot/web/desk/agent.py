"""One agent: its powers and their sources, its windows and its runs."""

import json
from dataclasses import replace
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response

from bot.office import admin, approvals, run_records
from bot.store import Session, chores, findings, suspensions
from bot.store.requests import open_windows, powers_of
from bot.store.runs import spent_today
from bot.trust.holdings import Holding, holdings
from bot.web.desk.rendering import Desk, no_such
from bot.web.desk.viewer import Viewer
from policy_schema import Office, Power
from policy_schema.catalog.powers import targets
from policy_schema.catalog.wording import sentence

# A cookie that carries what a button left undone to the page that follows it.
UNFINISHED = "policybot_unfinished"


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/agents/{agent}", in_outage=True)
    def agent_page(request: Request, viewer: Viewer) -> Response:
        agent, in_force = request.path_params["agent"], viewer.call.in_force
        if agent not in in_force.policy.agents:
            raise no_such("agent")
        compiled = desk.call(viewer, admin.policy_compiled, agent=agent)
        with desk.bot.store.begin() as session:
            windows = open_windows(session, agent)
            values = {
                # Without its windows: one that gives write would hide a standing read.
                "powers": _in_words(
                    in_force.office, holdings(session, replace(in_force, windows={}), agent)
                ),
                "runs": run_records.latest(session, in_force, agent=agent, limit=20),
                "troubles": findings.troubles(session, agent),
                "spent": spent_today(session, agent),
                "suspension": suspensions.get(session, agent),
                # A chore stays until the worker gets to it, even if the forge followed at once.
                "behind": _has_chore(session, agent) and "followed" not in request.query_params,
            }
        shared = desk.bot.identity.is_shared
        response = desk.page(
            request,
            "agent",
            200,
            agent=in_force.policy.agents[agent],
            standing=in_force.status(agent),
            adopted=None if shared else in_force.office.adopt.get(agent),
            shared=shared,
            commit=in_force.commit,
            windows=[
                (
                    w,
                    sentences(in_force.office, powers_of(w), agent),
                    approvals.may_see(viewer.call, w),
                )
                for w in windows
            ],
            compiled=compiled,
            settings=json.dumps(compiled["settings"], indent=2),
            unfinished=unquote(request.cookies.get(UNFINISHED, "")),
            **values,
        )
        if UNFINISHED in request.cookies:
            response.delete_cookie(UNFINISHED, path=f"/agents/{agent}")
        return response


def _has_chore(session: Session, agent: str) -> bool:
    return any(agent in chore.part.all_agents for chore in chores.every(session))


def sentences(office: Office, powers: frozenset[Power], agent: str | None = None) -> list[str]:
    names = sorted({power.capability for power in powers})
    return [sentence(office, name, targets(powers, name), agent) for name in names]


def _in_words(office: Office, held: list[Holding]) -> list[tuple[str, Holding]]:
    """One sentence for each capability, approval and source."""
    groups: dict[tuple[object, ...], list[Holding]] = {}
    for holding in held:
        key = holding.capability, holding.commit, holding.file, holding.via
        groups.setdefault(key, []).append(holding)
    return [
        (
            sentence(office, group[0].capability, [h.target for h in group], group[0].agent),
            replace(group[0], line=min(h.line or 1 for h in group)),
        )
        for group in sorted(groups.values(), key=lambda g: (g[0].file or "", g[0].line or 0))
    ]
