"""Keeps what the latest passes could not do, for the desk to show."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.forge.plans import PROTECTION, Finding
from bot.forge.wanted import Scope
from bot.store.columns import Table
from policy_schema.model.layout import vault_name


class OpenFinding(Table):
    """Something that the latest pass over its part of the forge failed at, withheld or noticed."""

    __tablename__ = "findings"
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[str]
    text: Mapped[str]
    repo: Mapped[str | None]
    agent: Mapped[str | None]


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


def every(session: Session) -> Sequence[OpenFinding]:
    return session.scalars(select(OpenFinding).order_by(OpenFinding.kind, OpenFinding.id)).all()


def troubles(session: Session, agent: str | None = None) -> Sequence[OpenFinding]:
    """What failed or was withheld."""
    query = select(OpenFinding).where(OpenFinding.kind != "notice")
    return session.scalars(query.filter_by(agent=agent) if agent else query).all()
