"""Published artifacts."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Table


class Artifact(Table):
    """Held by blob id, so what humans see is what was published, whatever the vault holds now."""

    __tablename__ = "artifacts"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    agent: Mapped[str] = mapped_column(index=True)
    title: Mapped[str]
    summary: Mapped[str]
    repo_id: Mapped[int] = mapped_column(BigInteger)
    commit: Mapped[str]
    folder: Mapped[str]
    # Each path in the folder, with its size, and with its blob's id.
    files: Mapped[dict[str, Any]]
    blobs: Mapped[dict[str, Any]]


def add(session: Session, artifact: Artifact) -> None:
    session.add(artifact)
    session.flush()


def get(session: Session, artifact_id: int) -> Artifact | None:
    return session.get(Artifact, artifact_id)


def latest(
    session: Session,
    limit: int,
    *,
    agent: str | None = None,
    among: Collection[str] | None = None,
    before: int | None = None,
) -> Sequence[Artifact]:
    query = select(Artifact).order_by(Artifact.id.desc()).limit(limit)
    if among is not None:
        query = query.where(Artifact.agent.in_(among))
    if agent:
        query = query.where(Artifact.agent == agent)
    if before:
        query = query.where(Artifact.id < before)
    return session.scalars(query).all()
