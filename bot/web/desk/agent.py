"""One agent: its powers and their sources, its windows and its runs."""

import json
from dataclasses import replace

from fastapi import APIRouter, Request, Response

from bot.office import admin, approvals, run_records
from bot.office.request_endings import window_end
from bot.store import Session, accounts, findings, ledger, requests, suspensions
from bot.store.requests import ApprovalRequest, open_windows, powers_of
from bot.store.runs import spent_today
from bot.trust.holdings import Holding, holdings
from bot.web.desk import progress
from bot.web.desk.rendering import Desk, no_such, number
from bot.web.desk.viewer import Viewer
from policy_schema import CATALOG, Office, Power
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.powers import targets
from policy_schema.catalog.wording import sentence
from policy_schema.model.agent_names import account_name


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/agents/{agent}", in_outage=True)
    def agent_page(request: Request, viewer: Viewer) -> Response:
        agent, in_force = request.path_params["agent"], viewer.call.in_force
        if agent not in in_force.policy.agents:
            raise no_such("agent")
        compiled = desk.call(viewer, admin.policy_compiled, agent=agent)
        with desk.bot.store.begin() as session:
            windows, login = open_windows(session, agent), account_name(in_force.office, agent)
            lent = holdings(session, in_force, agent) if windows else []
            account = accounts.get(session, login.lower())
            values = {
                # Without its windows: one that gives write would hide a standing read.
                "powers": _in_words(
                    in_force.office, holdings(session, replace(in_force, windows={}), agent)
                ),
                "runs": run_records.latest(session, in_force, agent=agent, limit=20),
                "troubles": findings.troubles(session, agent),
                "spent": spent_today(session, agent),
                "suspension": suspensions.get(session, agent),
                "lag": progress.lag_of(session, agent),
                "resumed": _resumption(session, request, agent),
            }
            window = window_named(session, request, viewer)
            ended = window_end(session, window) if window and window.agent == agent else None
        shared = desk.bot.identity.is_shared
        return desk.page(
            request,
            "agent",
            200,
            agent=in_force.policy.agents[agent],
            standing=in_force.status(agent),
            adopted=None if shared else in_force.office.adopt.get(agent),
            shared=shared,
            login=login,
            # Only of such an account does a suspension delete the tokens.
            holds_account=not shared and bool(account and account.user_id),
            locked=bool(account and account.locked),
            repo_of=_repo_of,
            commit=in_force.commit,
            windows=[
                (
                    w,
                    sentences(in_force.office, powers_of(w), agent),
                    approvals.may_see(viewer.call, w),
                    [h for h in lent if Power(h.capability, h.target) in powers_of(w)],
                )
                for w in windows
            ],
            compiled=compiled,
            settings=json.dumps(compiled["settings"], indent=2),
            ended=ended,
            **values,
        )


def window_named(session: Session, request: Request, viewer: Viewer) -> ApprovalRequest | None:
    """The one that End now was pressed for. The address says which, and nothing of its state."""
    window = requests.get(session, number(request.query_params.get("ended")) or 0)
    return window if window and approvals.may_see(viewer.call, window) else None


def _repo_of(held: Holding) -> str | None:
    return repo_in(held.target) if CATALOG[held.capability].grant else None


def _resumption(session: Session, request: Request, agent: str) -> ledger.StoredEvent | None:
    """The latest, on the page that follows Resume."""
    if "resumed" not in request.query_params:
        return None
    return next(iter(ledger.search(session, agent=agent, kind="agent.resumed", limit=1)), None)


def sentences(office: Office, powers: frozenset[Power], agent: str | None = None) -> list[str]:
    names = sorted({power.capability for power in powers})
    return [sentence(office, name, targets(powers, name), agent) for name in names]


def _in_words(office: Office, held: list[Holding]) -> list[tuple[str, Holding, list[Holding]]]:
    """One sentence for each capability, approval and source, with its targets' holdings."""
    groups: dict[tuple[object, ...], list[Holding]] = {}
    for holding in held:
        key = holding.capability, holding.commit, holding.file, holding.via
        groups.setdefault(key, []).append(holding)
    return [
        (
            sentence(office, group[0].capability, [h.target for h in group], group[0].agent),
            replace(group[0], line=min(h.line or 1 for h in group)),
            group,
        )
        for group in sorted(groups.values(), key=lambda g: (g[0].file or "", g[0].line or 0))
    ]
