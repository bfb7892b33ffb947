"""The grid of agents by repos, MCP servers and capabilities, a page of agents at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import ceil

from fastapi import APIRouter, Request, Response

from bot.store import findings
from bot.store.current import InForce
from bot.store.findings import OpenFinding
from bot.web.desk.agent import sentences
from bot.web.desk.rendering import PAGE_SIZE, Desk, number
from bot.web.desk.viewer import Viewer
from policy_schema import CATALOG, Personnel, Power
from policy_schema.catalog.globs import repo_in
from policy_schema.catalog.mcp import MCP_USE, server_and_tool
from policy_schema.catalog.powers import by_capability, effective, holds, minimal
from policy_schema.diff.owners import owned

_CAPABILITIES = [name for name, capability in CATALOG.items() if not capability.grant]
_REPO, _SERVER = "repo:", "mcp:"


@dataclass(frozen=True)
class Cell:
    text: str
    title: str
    window: bool


@dataclass(frozen=True)
class Row:
    personnel: Personnel
    status: str
    cells: dict[str, Cell]


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/access", in_outage=True)
    def access(request: Request, viewer: Viewer) -> Response:
        query = request.query_params
        desk.gate.admit(viewer.call, "access", ("policy:read",))
        in_force = viewer.call.in_force
        powers = {
            slug: in_force.powers(slug)
            for slug in sorted(in_force.policy.agents)
            if viewer.sees(slug)
        }
        words, column, show = (
            query.get("q", "").casefold().split(),
            query.get("holds"),
            query.get("show"),
        )
        found = [
            slug
            for slug, held in powers.items()
            if all(word in _words(in_force.policy.agents[slug]) for word in words)
            and (not column or column in map(_column, held))
            and {
                "windows": slug in in_force.windows,
                "active": in_force.is_active(slug),
                "inactive": not in_force.is_active(slug),
            }.get(show or "", True)
        ]
        pages = max(1, ceil(len(found) / PAGE_SIZE))
        page = min(number(query.get("page")) or 1, pages)
        rows = [_row(in_force, slug) for slug in found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]]
        with desk.bot.store.begin() as session:
            for finding in findings.troubles(session):
                _mark(rows, finding)
        return desk.page(
            request,
            "access",
            rows=rows,
            owners=_owners(in_force) if viewer.sees_office else {},
            columns=_grouped(column for row in rows for column in row.cells),
            choices=_grouped(_column(power) for held in powers.values() for power in held),
            found=len(found),
            total=len(powers),
            page=page,
            pages=pages,
        )


def _mark(rows: list[Row], finding: OpenFinding) -> None:
    """A grant that the forge does not hold must not look like one that it does."""
    for row in rows:
        for column, cell in row.cells.items():
            if (row.personnel.slug, column.lower()) == (finding.agent, f"{_REPO}{finding.repo}"):
                row.cells[column] = replace(cell, text=finding.kind, title=finding.text)


def _owners(in_force: InForce) -> dict[str, list[str]]:
    """By column, in lower case."""
    return {_REPO + repo: sorted(o.people) for repo, o in owned(in_force.office).items()}


def _words(personnel: Personnel) -> str:
    return (
        f"{personnel.slug} {personnel.name} {personnel.role} {personnel.extends or ''}".casefold()
    )


def _column(power: Power) -> str:
    if power.capability == MCP_USE:
        return _SERVER + server_and_tool(power.target)[0]
    return _REPO + repo_in(power.target) if CATALOG[power.capability].grant else power.capability


def _grouped(columns: Iterable[str]) -> dict[str, list[tuple[str, str]]]:
    """Each column's key and heading. One that nobody holds would only make the grid wider."""
    used = set(columns)
    in_order = sorted(used, key=str.lower)
    groups = {
        "Repos": [(c, c.removeprefix(_REPO)) for c in in_order if c.startswith(_REPO)],
        "MCP servers": [(c, c.removeprefix(_SERVER)) for c in in_order if c.startswith(_SERVER)],
        "Capabilities": [(name, name) for name in _CAPABILITIES if name in used],
    }
    return {heading: group for heading, group in groups.items() if group}


def _row(in_force: InForce, slug: str) -> Row:
    personnel = in_force.policy.agents[slug]
    standing = effective(personnel, in_force.office)
    by_column: dict[str, list[Power]] = {}
    for power in sorted(minimal(in_force.powers(slug))):
        by_column.setdefault(_column(power), []).append(power)
    cells = {}
    for column, held in by_column.items():
        said = "; ".join(sentences(in_force.office, frozenset(held), slug))
        window = not all(holds(standing, power) for power in held)
        cells[column] = Cell(_in_short(column, held), f"Can {said}", window)
    return Row(personnel, in_force.status(slug), cells)


def _in_short(column: str, held: list[Power]) -> str:
    if column.startswith(_REPO):
        # Write, or review and issues, or all three. Each includes read.
        return ", ".join(name.removeprefix("forge.") for name in by_capability(frozenset(held)))
    return f"{len(held)} tool{'s' * (len(held) > 1)}" if column.startswith(_SERVER) else "yes"
