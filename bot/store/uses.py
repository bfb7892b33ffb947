"""When agents used their powers: the last time of all, and the first and last of each day."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.store.columns import Table
from bot.store.steps import Step
from policy_schema import Power


class Use(Table):
    __tablename__ = "uses"

    agent: Mapped[str] = mapped_column(primary_key=True)
    capability: Mapped[str] = mapped_column(primary_key=True)
    # What it was used on, which a wildcard may have covered. A repo's name is in lower case.
    target: Mapped[str] = mapped_column(primary_key=True)
    at: Mapped[datetime]


class DailyUse(Table):
    __tablename__ = "daily_uses"

    # In UTC, as 2026-03-31.
    day: Mapped[str] = mapped_column(primary_key=True)
    agent: Mapped[str] = mapped_column(primary_key=True)
    capability: Mapped[str] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    first: Mapped[datetime]
    last: Mapped[datetime]


class UsesNoted(Table):
    """One row, in a database that was upgraded from a release which noted only some uses."""

    __tablename__ = "uses_noted"
    since: Mapped[datetime] = mapped_column(primary_key=True)


def day_of(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def note(session: Session, agent: str, power: Power, first: datetime, last: datetime) -> None:
    """Both times are of one day. The transaction is exclusive: replicas write in any order."""
    key = {"agent": agent, "capability": power.capability, "target": power.target}
    if use := session.get(Use, key):
        use.at = max(use.at, last)
    else:
        session.add(Use(**key, at=last))
    key["day"] = day_of(last)
    if daily := session.get(DailyUse, key):
        daily.first, daily.last = min(daily.first, first), max(daily.last, last)
    else:
        session.add(DailyUse(**key, first=first, last=last))


def last(
    session: Session, agents: Collection[str] | None = None
) -> dict[str, dict[Power, datetime]]:
    """By agent. `LastUse` reads a held power's last use from it."""
    query = select(Use.agent, Use.capability, Use.target, Use.at)
    found: dict[str, dict[Power, datetime]] = {}
    for agent, capability, target, at in session.execute(
        query if agents is None else query.where(Use.agent.in_(agents))
    ):
        found.setdefault(agent, {})[Power(capability, target)] = at
    return found


def of_agent(session: Session, agent: str) -> dict[Power, datetime]:
    return last(session, [agent]).get(agent, {})


def between(session: Session, start: datetime, end: datetime) -> Iterator[DailyUse]:
    """Those that touch the span, by day, with few of them in memory at a time."""
    query = select(DailyUse).where(
        DailyUse.day.between(day_of(start), day_of(end)),
        DailyUse.last >= start,
        DailyUse.first <= end,
    )
    ordered = query.order_by(*DailyUse.__table__.primary_key)
    yield from session.scalars(ordered.execution_options(yield_per=1000))


def watched_since(session: Session) -> datetime | None:
    """From when every use that the office can see is on record. None: nothing is in force."""
    upgraded = session.scalar(select(UsesNoted.since))
    return upgraded or session.scalar(select(func.min(Step.at)))
