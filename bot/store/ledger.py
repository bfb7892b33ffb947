"""The append-only record of what was approved and done."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from itertools import chain, islice
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now, stamp
from bot.store.columns import GROWING_IDS, Table
from policy_schema.model.suggest import Speller

BOT = "policybot"
# Where a session keeps its events until it commits.
PENDING = "events"
_BATCH = 500

_token: ContextVar[int | None] = ContextVar("token", default=None)


class Event(Table):
    """The ledger. Triggers refuse updates and deletes."""

    __tablename__ = "ledger"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    kind: Mapped[str] = mapped_column(index=True)
    agent: Mapped[str | None] = mapped_column(index=True)
    actor: Mapped[str]
    text: Mapped[str]
    data: Mapped[dict[str, Any]]
    # The token that it is about, or else the one that it was done with. It ties an event to a run.
    token_id: Mapped[int | None] = mapped_column(index=True)


class StoredEvent(NamedTuple):
    """An event as it is read. A search makes one of each, in half the time that a row takes."""

    id: int
    at: datetime
    kind: str
    agent: str | None
    actor: str
    text: str
    data: dict[str, Any]
    token_id: int | None


@contextmanager
def done_with(token_id: int | None) -> Iterator[None]:
    """For the events that are recorded within."""
    before = _token.set(token_id)
    try:
        yield
    finally:
        _token.reset(before)


def record(
    session: Session,
    kind: str,
    text: str,
    *,
    agent: str | None = None,
    actor: str = BOT,
    **data: Any,
) -> None:
    """Add an event to the transaction that makes it true."""
    token_id = data.get("token") or _token.get()
    event = Event(kind=kind, text=text, agent=agent, actor=actor, data=data, token_id=token_id)
    session.info.setdefault(PENDING, []).append(event)


def search(
    session: Session, *, after: int | None = None, limit: int = 50, **filters: Any
) -> Sequence[StoredEvent]:
    """The latest matching events, or with `after` the next ones; oldest first either way."""
    found = batches(session, newest_first=after is None, after=after, size=limit, **filters)
    return sorted(islice(chain.from_iterable(found), limit), key=lambda event: event.id)


def batches(
    session: Session,
    *,
    newest_first: bool = False,
    before: int | None = None,
    after: int | None = None,
    size: int = _BATCH,
    **filters: Any,
) -> Iterator[Sequence[StoredEvent]]:
    """The matching events, `size` at first and then ever more at a time.

    Each query is given a range of ids, twice as wide as what the last one covered. So the whole
    takes linear time even where the database answers a query by sorting all that it could match.
    """
    low, high = (after or 0) + 1, last_id(session)
    high = high if before is None else min(high, before - 1)
    query = select(*(getattr(Event, name) for name in StoredEvent._fields))
    query = query.where(*_conditions(**filters))
    query = query.order_by(Event.id.desc() if newest_first else Event.id)
    width = _BATCH
    while low <= high:
        first = max(low, high - width + 1) if newest_first else low
        last = min(high, first + width - 1)
        rows = session.execute(query.where(Event.id.between(first, last)).limit(size)).all()
        found = list(map(StoredEvent._make, rows))
        if newest_first:
            first = found[-1].id if len(found) == size else first
            high = first - 1
        else:
            last = found[-1].id if len(found) == size else last
            low = last + 1
        width, size = 2 * (last - first + 1), min(2 * size, _BATCH)
        if found:
            yield found


def _conditions(
    agent: str | None = None,
    among: Collection[str] | None = None,
    kind: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> Iterator[ColumnElement[bool]]:
    if agent:
        yield Event.agent == agent
    if among is not None:
        yield Event.agent.in_(among)
    if kind:
        yield ("." + Event.kind + ".").contains(f".{kind}.", autoescape=True)
    if since:
        yield Event.at >= since
    if until:
        yield Event.at <= until


def last_id(session: Session) -> int:
    return session.scalar(select(func.max(Event.id))) or 0


def of_kinds(session: Session, kinds: Collection[str], after: int, limit: int) -> Sequence[Event]:
    query = select(Event).where(Event.id > after, Event.kind.in_(kinds))
    return session.scalars(query.order_by(Event.id).limit(limit)).all()


def respelling(session: Session, agent: str | None, kind: str | None) -> str:
    """A sentence for a search by an agent or a kind that is nearly one of the ledger's."""
    for asked, column in ((agent, Event.agent), (kind, Event.kind)):
        seen = {name for name in session.scalars(select(column).distinct()) if name}
        seen |= {name.partition(".")[0] for name in seen}
        if asked and asked not in seen and (meant := Speller(sorted(seen)).nearest(asked)):
            return f" Did you mean {meant}?"
    return ""


def as_json(event: StoredEvent) -> dict[str, Any]:
    fields = {
        name: getattr(event, name) for name in ("id", "kind", "agent", "actor", "text", "data")
    }
    return {**fields, "at": stamp(event.at)}
