"""One repo: which agents can read or write it, through what, and on whose approval."""

from dataclasses import replace
from datetime import datetime, timedelta
from math import ceil
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from bot.clock import now
from bot.forge.readings import SHARED
from bot.store import Session, findings, uses
from bot.store.current import InForce
from bot.trust.holdings import Holding, holdings
from bot.web.desk.cells import REPO, column_of
from bot.web.desk.forge_access import RANK, ForgeAccess
from bot.web.desk.rendering import PAGE_SIZE, Desk, no_such, number
from bot.web.desk.viewer import Viewer
from policy_schema import CATALOG, Power
from policy_schema.diff.owners import owned
from policy_schema.model.layout import VAULT_PREFIX, vault_name

# A sweep takes time of its own, so one that is merely late is no news.
_SWEEPS_MISSED = 3
_LEAST_OVERDUE = timedelta(minutes=5)


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/repos/{repo}", in_outage=True)
    def repo_page(request: Request, viewer: Viewer) -> Response:
        desk.gate.admit(viewer.call, "access", ("policy:read",))
        in_force = viewer.call.in_force
        with desk.bot.store.begin() as session:
            forge = ForgeAccess(session, in_force, shared=desk.bot.identity.is_shared)
            repo = forge.repo_called(request.path_params["repo"].lower())
            agents = filter(viewer.sees, sorted([*in_force.policy.agents, *forge.departed()]))
            everyone = {agent: forge.of(agent, repo) for agent in agents}
            held = [agent for agent, access in everyone.items() if access.is_held]
            housed = repo.removeprefix(VAULT_PREFIX) if forge.is_vault(repo) else None
            in_policy = repo in forge.listed or housed in in_force.policy.agents
            known = in_policy or repo in forge.kept.repos
            hidden = housed and not viewer.sees(housed)
            if hidden or not (known and (viewer.sees_all or held)):
                raise no_such("repo")
            held.sort(key=lambda agent: -RANK[everyone[agent].level or everyone[agent].given])
            pages = max(1, ceil(len(held) / PAGE_SIZE))
            page = min(number(request.query_params.get("page")) or 1, pages)
            shown = held[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
            sources = {agent: _sources(session, in_force, agent, repo) for agent in shown}
            used = uses.last(session, shown)
            troubles = [f for f in findings.troubles(session) if f.repo == repo]
        state, rest = forge.kept.repos.get(repo), [a for a in everyone.values() if not a.is_held]
        org_url, called = desk.policy_url.rpartition("/")[0], state.called if state else repo
        return desk.page(
            request,
            "repo",
            repo=repo,
            called=forge.listed.get(repo, repo),
            is_listed=repo in forge.listed,
            vault_of=housed,
            state=state,
            url=called and f"{org_url}/{quote(called)}",
            rows=[(a, everyone[a], sources[a], _last(used.get(a, {}), a, repo)) for a in shown],
            troubles=[f for f in troubles if viewer.sees(f.agent)],
            visible_to=sum(access.verdict == "public" for access in rest),
            unchecked=sum(access.level is None for access in rest),
            forge=forge,
            account=forge.of_account(SHARED, repo) if forge.shared else None,
            ownership=owned(in_force.office).get(repo) if viewer.sees_office else None,
            page=page,
            pages=pages,
            **about_checks(desk, forge),
        )


def about_checks(desk: Desk, forge: ForgeAccess) -> dict[str, Any]:
    swept = forge.kept.swept
    patience = timedelta(seconds=min(desk.bot.settings.sweep_seconds, 1e9) * _SWEEPS_MISSED)
    overdue = swept and now() - swept.at > max(patience, _LEAST_OVERDUE)
    return {"swept": swept and swept.at, "overdue": overdue}


def beyond_agents(viewer: Viewer, forge: ForgeAccess) -> list[str]:
    """The repos on which the account that agents share has more than any of them is given."""
    if not (forge.shared and viewer.sees_all):
        return []
    in_force = viewer.call.in_force
    most = in_force.union()
    most |= {vault_name(a): "write" for a in in_force.policy.agents if in_force.is_active(a)}
    return [
        repo
        for repo in sorted(forge.reached_by(forge.kept.accounts.get(SHARED)))
        if (access := forge.of_account(SHARED, repo)).is_held
        and RANK[access.level or "none"] > RANK[most.get(repo, "none")]
    ]


def _sources(session: Session, in_force: InForce, agent: str, repo: str) -> list[Holding]:
    def is_here(power: Power) -> bool:
        return column_of(power) == _column(agent, repo)

    if agent not in in_force.policy.agents:
        return []
    # A window that gives write would hide a standing read.
    standing = holdings(session, replace(in_force, windows={}), agent, is_here)
    if agent not in in_force.windows:
        return standing
    return standing + [held for held in holdings(session, in_force, agent, is_here) if held.until]


def _last(used: dict[Power, datetime], agent: str, repo: str) -> datetime | None:
    """Of any kind, also under a power that it no longer holds."""
    here = _column(agent, repo)
    known = (power for power in used if power.capability in CATALOG)
    return max((used[power] for power in known if column_of(power) == here), default=None)


def _column(agent: str, repo: str) -> str:
    return "vault.write" if repo == vault_name(agent) else REPO + repo
