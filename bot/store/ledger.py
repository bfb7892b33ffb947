"""The append-only record of what was approved and done."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from sqlalchemy import (
    func,
    or_,
    select,
)
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now, stamp
from bot.store.columns import GROWING_IDS, Table
from policy_schema.model.suggest import Speller

BOT = "policybot"
# Where a session keeps its events until it commits.
PENDING = "events"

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
    session: Session,
    *,
    agent: str | None = None,
    among: Collection[str] | None = None,
    kind: str | None = None,
    text: str | None = None,
    before: int | None = None,
    after: int | None = None,
    limit: int = 50,
) -> Sequence[Event]:
    """The latest matching events, or with `after` the next ones; oldest first either way."""
    query = select(Event).order_by(Event.id.desc() if after is None else Event.id).limit(limit)
    if agent:
        query = query.where(Event.agent == agent)
    if among is not None:
        query = query.where(Event.agent.in_(among))
    if kind:
        query = query.where(
            or_(Event.kind == kind, Event.kind.startswith(f"{kind}.", autoescape=True))
        )
    if text:
        columns = Event.text, Event.actor, Event.agent, Event.kind
        query = query.where(or_(*(column.icontains(text, autoescape=True) for column in columns)))
    if before is not None:
        query = query.where(Event.id < before)
    if after is not None:
        query = query.where(Event.id > after)
    return sorted(session.scalars(query), key=lambda event: event.id)


def page(
    session: Session, *, limit: int, after: int | None = None, **filters: Any
) -> tuple[Sequence[Event], bool]:
    """What `search` finds, and whether the limit left any event out."""
    found = search(session, limit=limit + 1, after=after, **filters)
    return found[-limit:] if after is None else found[:limit], len(found) > limit


def every(session: Session, **filters: Any) -> Iterator[Event]:
    """All matching events, oldest first, with few of them in memory at a time."""
    after = 0
    while found := search(session, limit=1000, after=after, **filters):
        yield from found
        after = found[-1].id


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


def as_json(event: Event) -> dict[str, Any]:
    fields = {
        name: getattr(event, name) for name in ("id", "kind", "agent", "actor", "text", "data")
    }
    return {**fields, "at": stamp(event.at)}
