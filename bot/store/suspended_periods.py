"""When an operator had each agent suspended, read back from the ledger.

A suspension begins with `suspend`, or when `trust` binds an account that is locked. Only `resume`
ends it: a second suspension continues the first, and a firing leaves it standing.
"""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.store import suspensions
from bot.store.ledger import Event

# How the text of a `trust.bound` event ends. Released versions left no other trace of it.
LOCKED_WHEN_BOUND = "stays suspended until `policybot resume`: its account is locked"

# An end of None means that it is still suspended.
Period = tuple[datetime, datetime | None]

_RESUMED = "agent.resumed"
_EVENTS = (
    select(Event.agent, Event.kind, Event.at)
    .where(
        Event.kind.in_(["agent.suspended", _RESUMED, "trust.bound"]),
        (Event.kind != "trust.bound") | Event.text.endswith(LOCKED_WHEN_BOUND),
    )
    .order_by(Event.id)
    .execution_options(yield_per=1000)
)


def between(session: Session, start: datetime, end: datetime) -> dict[str, list[Period]]:
    """By agent, oldest first, the whole of each period that touches the span."""
    # Before the ledger: a row that is resumed meanwhile is then older than its event.
    standing = {row.agent: row.at for row in suspensions.every(session)}
    found: dict[str, list[Period]] = {}
    since: dict[str, datetime] = {}
    for agent, kind, at in session.execute(_EVENTS):
        if kind != _RESUMED:
            since.setdefault(agent, at)
            continue
        if agent in standing and standing[agent] <= at:
            del standing[agent]
        began = since.pop(agent, None)
        if began and began <= end and at > start:
            found.setdefault(agent, []).append((began, at))
    for agent, began in (standing | since).items():
        if began <= end:
            found.setdefault(agent, []).append((began, None))
    return found
