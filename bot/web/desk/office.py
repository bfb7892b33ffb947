"""What office.yaml says in force: its rules, owners, roles, groups and MCP servers."""

from typing import Any

from fastapi import APIRouter, Request, Response

from bot.office.operation import denied
from bot.web.desk.agent import sentences
from bot.web.desk.rendering import Desk
from bot.web.desk.viewer import Viewer
from policy_schema.catalog.mcp import MCP_USE
from policy_schema.catalog.powers import targets
from policy_schema.diff.owners import owned
from policy_schema.read.definitions import vocabulary


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/office")
    def office_page(request: Request, viewer: Viewer) -> Response:
        desk.gate.count(viewer.call)
        if not viewer.sees_office:
            raise denied("This page is for leads, approvers and owners.", "policy:read")
        in_force = viewer.call.in_force
        office, owners = in_force.office, owned(in_force.office)
        extending: dict[str | None, list[str]] = {}
        calling: dict[str, list[str]] = {}
        for slug, personnel in sorted(in_force.policy.agents.items()):
            if viewer.sees(slug):
                extending.setdefault(personnel.extends, []).append(slug)
                for tool in targets(in_force.powers(slug), MCP_USE) if office.mcp_servers else ():
                    calling.setdefault(tool, []).append(slug)
        return desk.page(
            request,
            "office",
            office=office,
            commit=in_force.commit,
            owners={repo: owners[repo.lower()] for repo in office.repos if repo.lower() in owners},
            never={name: list(map(_as_written, r.never or ())) for name, r in office.rules.items()},
            gives={
                name: sentences(office, r.powers) for name, r in vocabulary(office).roles.items()
            },
            extending=extending,
            calling=calling,
        )


def _as_written(entry: Any) -> tuple[str, str]:
    """A rule's entry, as its name and its targets. Unlike an agent's, it may have no targets."""
    name, given = next(iter(entry.items())) if isinstance(entry, dict) else (entry, None)
    parts = given.items() if isinstance(given, dict) else [("", given)] * bool(given)
    return name, "; ".join(
        f"{key} {', '.join(map(str, value)) if isinstance(value, list | tuple) else value}".strip()
        for key, value in parts
    )
