"""What office.yaml says in force: its rules, owners, roles and groups."""

from collections.abc import Iterable
from typing import Any

from fastapi import APIRouter, Request, Response

from bot.office.operation import denied
from bot.web.desk.agent import sentences
from bot.web.desk.rendering import Desk
from bot.web.desk.viewer import Viewer
from policy_schema import Office, read_entry
from policy_schema.diff.owners import owned


def add_routes(router: APIRouter, desk: Desk) -> None:
    @desk.shows(router, "/office")
    def office_page(request: Request, viewer: Viewer) -> Response:
        desk.gate.count(viewer.call)
        if not viewer.sees_office:
            raise denied("This page is for leads, approvers and owners.", "policy:read")
        in_force = viewer.call.in_force
        office, owners = in_force.office, owned(in_force.office)
        extending: dict[str | None, list[str]] = {}
        for slug, personnel in sorted(in_force.policy.agents.items()):
            if viewer.sees(slug):
                extending.setdefault(personnel.extends, []).append(slug)
        return desk.page(
            request,
            "office",
            office=office,
            commit=in_force.commit,
            owners={repo: owners[repo.lower()] for repo in office.repos if repo.lower() in owners},
            never={name: list(map(_as_written, r.never or ())) for name, r in office.rules.items()},
            gives={name: _gives(office, role.capabilities) for name, role in office.roles.items()},
            extending=extending,
        )


def _gives(office: Office, entries: Iterable[Any]) -> list[str]:
    return sentences(
        office, frozenset().union(*(read_entry(entry, office)[0] for entry in entries))
    )


def _as_written(entry: Any) -> tuple[str, str]:
    """A rule's entry, as its name and its targets. Unlike an agent's, it may have no targets."""
    name, given = next(iter(entry.items())) if isinstance(entry, dict) else (entry, None)
    parts = given.items() if isinstance(given, dict) else [("", given)] * bool(given)
    return name, "; ".join(
        f"{key} {', '.join(map(str, value)) if isinstance(value, list | tuple) else value}".strip()
        for key, value in parts
    )
