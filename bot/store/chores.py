"""Chores: where the forge has yet to follow a change."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ForeignKey, delete, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.forge.wanted import Scope
from bot.store.columns import GROWING_IDS, Table

_AHEAD = "ahead"


class Chore(Table):
    """Where the forge has yet to follow a change. Written in the change's own transaction."""

    __tablename__ = "chores"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    step_id: Mapped[int | None] = mapped_column(ForeignKey("steps.id"))
    scope: Mapped[dict[str, Any]]

    @property
    def part(self) -> Scope:
        return Scope.from_json(self.scope)

    @property
    def is_ahead(self) -> bool:
        """Whether it stands for removals on main that have yet to be judged."""
        return _AHEAD in self.scope

    @property
    def left(self) -> list[str] | None:
        """What an attempt outside any pass left undone. None if none has reported."""
        return self.scope.get("left")

    @property
    def lowered(self) -> set[tuple[str, str]]:
        """For one that is ahead: those of its grants that stay as read. The others go."""
        return {(repo, agent) for repo, agent in self.scope[_AHEAD]}

    @property
    def lost_tools(self) -> set[tuple[str, str]]:
        """For one that is ahead: each agent and target whose `mcp.use` goes."""
        return {(agent, target) for agent, target in self.scope.get("tools", ())}


def add(session: Session, scope: Scope, step_id: int | None = None) -> None:
    """With an empty scope it still has the open pull requests rated again."""
    session.add(Chore(scope=scope.as_json(), step_id=step_id))


def set_left(session: Session, chore: Chore, left: list[str]) -> None:
    """A pass may have removed it meanwhile."""
    session.execute(update(Chore).filter_by(id=chore.id).values(scope=chore.scope | {"left": left}))


def get(session: Session, chore_id: int) -> Chore | None:
    return session.get(Chore, chore_id)


def every(session: Session) -> Sequence[Chore]:
    return session.scalars(select(Chore)).all()


def ids(session: Session) -> set[int]:
    return set(session.scalars(select(Chore.id)))


def remove(session: Session, chore_ids: Collection[int]) -> None:
    session.execute(delete(Chore).where(Chore.id.in_(chore_ids)))


_OF_NO_STEP = select(Chore).filter_by(step_id=None)


def ahead(session: Session) -> list[Chore]:
    found = session.scalars(_OF_NO_STEP)
    return [chore for chore in found if chore.is_ahead]


def add_ahead(
    session: Session,
    scope: Scope,
    lowered: set[tuple[str, str]],
    lost_tools: Collection[tuple[str, str]] = (),
) -> bool:
    """False if the same is there already."""
    same = scope, lowered, set(lost_tools)
    if any((chore.part, chore.lowered, chore.lost_tools) == same for chore in ahead(session)):
        return False
    session.add(
        Chore(scope=scope.as_json() | {_AHEAD: sorted(lowered), "tools": sorted(lost_tools)})
    )
    return True


def release_ahead(session: Session) -> None:
    """An ordinary chore takes the place of each, in case the tip has been rewritten since."""
    for chore in ahead(session):
        session.delete(chore)
        add(session, chore.part)
