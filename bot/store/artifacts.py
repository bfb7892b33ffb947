"""Published artifacts."""

from collections.abc import Collection, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import BigInteger, select, tuple_
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Table
from bot.store.words import folded, typed_words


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
    text: str = "",
    before: int | None = None,
) -> Sequence[Artifact]:
    query = select(Artifact).order_by(Artifact.id.desc())
    if among is not None:
        query = query.where(Artifact.agent.in_(among))
    if agent:
        query = query.where(Artifact.agent == agent)
    if before:
        query = query.where(Artifact.id < before)
    if words := typed_words(text):
        columns = Artifact.id, Artifact.title, Artifact.summary, Artifact.agent, Artifact.files
        rows = query.with_only_columns(*columns).execution_options(yield_per=500)
        with session.execute(rows) as found:
            ids = (id_ for id_, *texts, files in found if _holds([*texts, *files], words))
            query = query.where(Artifact.id.in_(list(islice(ids, limit))))
    return session.scalars(query.limit(limit)).all()


def _holds(texts: list[str], words: list[str]) -> bool:
    text = folded(" ".join(texts))
    return all(word in text for word in words)


def publishers(session: Session, among: Collection[str] | None) -> list[str]:
    names = session.scalars(select(Artifact.agent).distinct())
    return sorted(name for name in names if among is None or name in among)


def versions(session: Session, of: Sequence[Artifact]) -> dict[int, list[int]]:
    """For each artifact's id, the ids of all that its agent gave the same title, oldest first."""
    titled: dict[tuple[str, str], list[int]] = {(each.agent, each.title): [] for each in of}
    query = select(Artifact.id, Artifact.agent, Artifact.title).order_by(Artifact.id)
    for id_, agent, title in session.execute(
        query.where(tuple_(Artifact.agent, Artifact.title).in_(titled))
    ):
        titled[agent, title].append(id_)
    return {each.id: titled[each.agent, each.title] for each in of}
