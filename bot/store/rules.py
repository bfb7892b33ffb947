"""What the bot wrote in repos' protection and grants, where the forge does not show it."""

from typing import Any

from sqlalchemy import BigInteger, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.forge.records import RuleRecord
from bot.store.columns import Table


class ManagedRule(Table):
    """A protection rule in which the bot changed allowlists, and so keeps them current."""

    __tablename__ = "kept_rules"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    allowlists: Mapped[list[str]]
    made: Mapped[bool]
    # By allowlist, then team: the members listed in place of a team that holds an agent.
    stand_ins: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # When the forge made the rule. Null until that has been read.
    created: Mapped[int | None] = mapped_column(BigInteger)


class TaggedRepo(Table):
    """A repo in which the bot made tag rules, and so keeps their allowlists current."""

    __tablename__ = "tagged_repos"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)


class MaskedGrant(Table):
    """The level last written for a grant that a team's higher level hides from every read."""

    __tablename__ = "masked_grants"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    agent: Mapped[str] = mapped_column(primary_key=True)
    level: Mapped[str]


def managed(session: Session) -> dict[int, dict[str, RuleRecord]]:
    """By repo id, then rule name."""
    found: dict[int, dict[str, RuleRecord]] = {}
    for row in session.scalars(select(ManagedRule)):
        found.setdefault(row.repo_id, {})[row.name] = _record(row)
    return found


def get(session: Session, repo_id: int, name: str) -> RuleRecord | None:
    row = session.get(ManagedRule, (repo_id, name))
    return _record(row) if row else None


def save(session: Session, repo_id: int, name: str, record: RuleRecord) -> None:
    """An empty record is deleted."""
    if record.allowlists or record.made or record.stand_ins:
        values = {**record._asdict(), "allowlists": sorted(record.allowlists)}
        session.merge(ManagedRule(repo_id=repo_id, name=name, **values))
    else:
        session.execute(delete(ManagedRule).filter_by(repo_id=repo_id, name=name))


def tagged(session: Session) -> frozenset[int]:
    return frozenset(session.scalars(select(TaggedRepo.repo_id)))


def mark_tagged(session: Session, repo_id: int) -> None:
    session.merge(TaggedRepo(repo_id=repo_id))


def masked(session: Session) -> dict[tuple[int, str], str]:
    return {(row.repo_id, row.agent): row.level for row in session.scalars(select(MaskedGrant))}


def set_masked(session: Session, repo_id: int, agent: str | None, level: str | None) -> None:
    """None for a grant that is not masked."""
    if level:
        session.merge(MaskedGrant(repo_id=repo_id, agent=agent, level=level))
    else:
        session.execute(delete(MaskedGrant).filter_by(repo_id=repo_id, agent=agent))


def _record(row: ManagedRule) -> RuleRecord:
    return RuleRecord(frozenset(row.allowlists), row.made, row.stand_ins, row.created)
