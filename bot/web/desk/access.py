"""The grid of agents by repos, MCP servers and capabilities, a page of agents at a time."""

from collections.abc import Iterable
from math import ceil

from fastapi import APIRouter, Request, Response

from bot.last_use import LastUse
from bot.store import findings, uses
from bot.web.desk.cells import REPO, SERVER, VAULTS, cells_of, columns_of
from bot.web.desk.forge_access import ForgeAccess
from bot.web.desk.rendering import PAGE_SIZE, Desk, number
from bot.web.desk.repo import about_checks, beyond_agents
from bot.web.desk.viewer import Viewer
from policy_schema import CATALOG, Personnel
from policy_schema.diff.owners import owned

_CAPABILITIES = [name for name, capability in CATALOG.items() if not capability.grant]

# By heading: each column's key and label.
Columns = dict[str, list[tuple[str, str]]]


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/access", in_outage=True)
    def access(request: Request, viewer: Viewer) -> Response:
        query, in_force = request.query_params, viewer.call.in_force
        desk.gate.admit(viewer.call, "access", ("policy:read",))
        with desk.bot.store.begin() as session:
            forge = ForgeAccess(session, in_force, shared=desk.bot.identity.is_shared)
            troubles = {(f.agent, f.repo): f for f in findings.troubles(session)}
        held = {
            slug: columns_of(in_force, forge, slug)
            for slug in sorted(in_force.policy.agents)
            if viewer.sees(slug)
        }
        words, column = query.get("q", "").casefold().split(), query.get("holds", "")
        column = column.lower() if column.startswith(REPO) else column
        found = [
            slug
            for slug, columns in held.items()
            if all(word in _words(in_force.policy.agents[slug]) for word in words)
            and (not column or column in columns)
            and _is_shown(query.get("show"), viewer, forge, slug)
        ]
        pages = max(1, ceil(len(found) / PAGE_SIZE))
        page = min(number(query.get("page")) or 1, pages)
        slugs = found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        shown = set[str]().union(*(held[slug] for slug in slugs))
        with desk.bot.store.begin() as session:
            used = uses.last(session, slugs)
        owners = owned(in_force.office) if viewer.sees_office else {}
        return desk.page(
            request,
            "access",
            rows={
                slug: cells_of(in_force, forge, slug, shown, LastUse(used.get(slug, {})))
                for slug in slugs
            },
            forge=forge,
            troubles=troubles,
            owners={REPO + repo: sorted(o.people) for repo, o in owners.items()},
            filtered=column,
            columns=_with_first(column, _grouped(forge.listed, shown)),
            choices=_grouped(forge.listed, set[str]().union(*held.values())),
            beyond=beyond_agents(viewer, forge) if desk.bot.access.gives_grants else [],
            departed=_departed(viewer, forge),
            other_repos=[
                name
                for key, name in forge.listed.items()
                if viewer.sees_all and REPO + key not in shown
            ],
            found=len(found),
            total=len(held),
            page=page,
            pages=pages,
            **about_checks(desk, forge),
        )


def _departed(viewer: Viewer, forge: ForgeAccess) -> dict[str, list[str]]:
    """The repos that agents without a row still reach."""
    reached = {
        agent: [r for r in sorted(forge.repos_of(agent)) if forge.of(agent, r).verdict == "more"]
        for agent in forge.departed()
        if viewer.sees_all
    }
    return {agent: repos for agent, repos in reached.items() if repos}


def _is_shown(show: str | None, viewer: Viewer, forge: ForgeAccess, slug: str) -> bool:
    in_force = viewer.call.in_force
    if show == "differs":
        return any(forge.of(slug, r).verdict in ("more", "less") for r in forge.repos_of(slug))
    return {
        "windows": slug in in_force.windows,
        "active": in_force.is_active(slug),
        "inactive": not in_force.is_active(slug),
    }.get(show or "", True)


def _words(personnel: Personnel) -> str:
    return (
        f"{personnel.slug} {personnel.name} {personnel.role} {personnel.extends or ''}".casefold()
    )


def _grouped(listed: dict[str, str], columns: Iterable[str]) -> Columns:
    """One that nobody holds would only make the grid wider."""
    used = sorted(columns, key=str.lower)
    repos = [(c, c.removeprefix(REPO)) for c in used if c.startswith(REPO)]
    groups = {
        "Repos": [(c, listed[name]) for c, name in repos if name in listed],
        "Not in office.yaml": [
            *((c, name) for c, name in repos if name not in listed),
            *[(VAULTS, "others' vaults")] * (VAULTS in used),
        ],
        "MCP servers": [(c, c.removeprefix(SERVER)) for c in used if c.startswith(SERVER)],
        "Capabilities": [(name, name) for name in _CAPABILITIES if name in used],
    }
    return {heading: group for heading, group in groups.items() if group}


def _with_first(column: str, groups: Columns) -> Columns:
    """The column that was asked for stands beside the agents, however many others there are."""
    first = [each for group in groups.values() for each in group if each[0] == column]
    rest = {h: [each for each in group if each[0] != column] for h, group in groups.items()}
    return {heading: group for heading, group in {"Filter": first, **rest}.items() if group}
