"""When an operator had each agent suspended, read back from the ledger.

A suspension begins with `suspend`, or when `trust` binds an account that is locked. Only `resume`
ends it: a second suspension continues the first, and a firing leaves it standing.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.store import suspensions
from bot.store.ledger import Event

# How the text of a `trust.bound` event ends. Released versions left no other trace of it.
LOCKED_WHEN_BOUND = "stays suspended until `policybot resume`: its account is locked"

_RESUMED = "agent.resumed"
_EVENTS = (
    select(Event.agent, Event.kind, Event.at, Event.actor, Event.text)
    .where(
        Event.kind.in_(["agent.suspended", _RESUMED, "trust.bound"]),
        (Event.kind != "trust.bound") | Event.text.endswith(LOCKED_WHEN_BOUND),
    )
    .order_by(Event.id)
    .execution_options(yield_per=1000)
)


class SuspendedPeriod(NamedTuple):
    agent: str
    start: datetime
    by: str
    reason: str
    # None while it is still suspended.
    end: datetime | None = None
    resumed_by: str | None = None


def each(session: Session, start: datetime, end: datetime) -> Iterator[SuspendedPeriod]:
    """The whole of each period that touches the span, in the order of their ends."""
    # Before the ledger: a row that is resumed meanwhile is then older than its event.
    standing = {
        row.agent: SuspendedPeriod(row.agent, row.at, row.by, row.reason)
        for row in suspensions.every(session)
    }
    begun: dict[str, SuspendedPeriod] = {}
    for agent, kind, at, actor, text in session.execute(_EVENTS):
        assert agent
        if kind != _RESUMED:
            begun.setdefault(agent, SuspendedPeriod(agent, at, actor, text.partition(": ")[2]))
            continue
        if agent in standing and standing[agent].start <= at:
            del standing[agent]
        period = begun.pop(agent, None)
        if period and period.start <= end and at > start:
            yield period._replace(end=at, resumed_by=actor)
    yield from (period for _, period in sorted((standing | begun).items()) if period.start <= end)


def between(
    session: Session, start: datetime, end: datetime
) -> dict[str, list[tuple[datetime, datetime | None]]]:
    """The starts and ends of those periods, by agent and oldest first."""
    found: dict[str, list[tuple[datetime, datetime | None]]] = {}
    for period in each(session, start, end):
        found.setdefault(period.agent, []).append((period.start, period.end))
    return found
