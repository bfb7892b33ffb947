"""Keeps what the latest passes could not do, for the desk to show."""

from collections.abc import Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.reconcile.state import PROTECTION, Finding
from bot.reconcile.wanted import Scope
from bot.store.tables import OpenFinding
from policy_schema.layout import vault_name


def keep(session: Session, scope: Scope, findings: Iterable[Finding]) -> None:
    """A pass answers for its scope: what it did not find again there is mended."""
    new = dict.fromkeys(findings)
    repos = {repo for repo, _ in scope.grants} | set(map(vault_name, scope.agents))
    for row in session.scalars(select(OpenFinding)):
        visited = (
            scope.everything
            or (row.repo, row.agent) in scope.grants
            or (row.agent in scope.agents and row.repo in (None, vault_name(row.agent or "")))
            or (row.repo in repos and row.agent in (None, PROTECTION))
        )
        same = next((f for f in new if (f.kind, f.text) == (row.kind, row.text)), None)
        if same:
            del new[same]
        elif visited:
            session.delete(row)
    session.add_all(OpenFinding(**vars(finding)) for finding in new)
