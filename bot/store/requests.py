"""What agents asked for, and the windows that came of it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, Literal

from sqlalchemy import JSON, bindparam, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.forge.wanted import grants_of
from bot.store import chores, ledger
from bot.store.columns import GROWING_IDS, Table
from policy_schema import Power


class ApprovalRequest(Table):
    """What an agent asked for. Approved and with hours, it is a window."""

    __tablename__ = "approval_requests"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    agent: Mapped[str] = mapped_column(index=True)
    kind: Mapped[str]
    reason: Mapped[str]
    entry: Mapped[Any] = mapped_column(JSON)
    # What the entry meant when it was shown: [capability, target] pairs.
    powers: Mapped[list[list[str]]] = mapped_column(JSON)
    hours: Mapped[float | None]
    state: Mapped[str] = mapped_column(default="pending", index=True)
    decided_by: Mapped[str | None]
    decided_at: Mapped[datetime | None]
    note: Mapped[str] = mapped_column(default="")
    ends_at: Mapped[datetime | None]
    # A window whose end is not yet in the ledger. It counts only until `ends_at` all the same.
    open: Mapped[bool] = mapped_column(default=False, index=True)


_OPEN = (
    select(ApprovalRequest)
    .where(ApprovalRequest.open, ApprovalRequest.ends_at > bindparam("now"))
    .order_by(ApprovalRequest.ends_at)
)


def open_windows(session: Session, agent: str | None = None) -> Sequence[ApprovalRequest]:
    return session.scalars(_OPEN.filter_by(agent=agent) if agent else _OPEN, {"now": now()}).all()


def powers_of(request: ApprovalRequest) -> frozenset[Power]:
    return frozenset(Power(*power) for power in request.powers)


def close_window(
    session: Session, window: ApprovalRequest, why: str, actor: str = ledger.BOT
) -> bool:
    """False if someone else closed it first."""
    change = (
        update(ApprovalRequest)
        .filter_by(id=window.id, open=True)
        .values(open=False, ends_at=min(now(), window.ends_at or now()))
    )
    if session.scalar(change.returning(ApprovalRequest.id)) is None:
        return False
    text = f"window {window.id} of {window.agent} is closed: {why}"
    ledger.record(
        session,
        "capability.window.closed",
        text,
        agent=window.agent,
        actor=actor,
        request=window.id,
    )
    return True


def leave_chore(session: Session, window: ApprovalRequest) -> None:
    if scope := grants_of(window):
        chores.add(session, scope)


def due(session: Session, moment: datetime) -> Sequence[ApprovalRequest]:
    """The windows that had run out by then, and are not closed on record."""
    ended = ApprovalRequest.open & (ApprovalRequest.ends_at <= moment)
    return session.scalars(select(ApprovalRequest).where(ended)).all()


def get(session: Session, request_id: int) -> ApprovalRequest | None:
    return session.get(ApprovalRequest, request_id)


def event_of(session: Session, request: ApprovalRequest, kind: str) -> ledger.Event | None:
    query = select(ledger.Event).filter_by(agent=request.agent, kind=kind)
    query = query.where(ledger.Event.data["request"].as_integer() == request.id)
    return session.scalar(query.order_by(ledger.Event.id.desc()).limit(1))


def open_at(session: Session, moment: datetime) -> Sequence[ApprovalRequest]:
    then = (ApprovalRequest.decided_at <= moment) & (ApprovalRequest.ends_at > moment)
    return session.scalars(select(ApprovalRequest).where(then)).all()


def ended_after(session: Session, moment: datetime) -> Sequence[ApprovalRequest]:
    """The windows that were open at some time since then."""
    return session.scalars(select(ApprovalRequest).where(ApprovalRequest.ends_at > moment)).all()


def powers_by_agent(windows: Iterable[ApprovalRequest]) -> dict[str, frozenset[Power]]:
    powers: dict[str, frozenset[Power]] = {}
    for window in windows:
        powers[window.agent] = powers.get(window.agent, frozenset()) | powers_of(window)
    return powers


def close_due(session: Session) -> None:
    """A window counts only until its end, whoever looks. This has the forge follow."""
    for window in due(session, now()):
        if close_window(session, window, "its time is up"):
            leave_chore(session, window)


def add(session: Session, request: ApprovalRequest) -> None:
    session.add(request)
    session.flush()


def pending(session: Session, agent: str | None = None) -> Sequence[ApprovalRequest]:
    query = select(ApprovalRequest).filter_by(state="pending").order_by(ApprovalRequest.id)
    return session.scalars(query.filter_by(agent=agent) if agent else query).all()


def latest(
    session: Session,
    which: Literal["pending", "open", "all"],
    limit: int,
    among: Callable[[ApprovalRequest], bool] | None = None,
) -> list[ApprovalRequest]:
    """Oldest first. Those that `among` leaves out do not count towards the limit."""
    only: dict[str, Any] = {"pending": {"state": "pending"}, "open": {"open": True}, "all": {}}
    query = select(ApprovalRequest).filter_by(**only[which]).order_by(ApprovalRequest.id.desc())
    with closing(session.scalars(query.execution_options(yield_per=limit))) as rows:
        return list(islice(filter(among, rows), limit))[::-1]


def decide(session: Session, request: ApprovalRequest, state: str, by: str, note: str) -> bool:
    """An approved window starts now. False if the request was no longer pending."""
    moment = now()
    change = update(ApprovalRequest).filter_by(id=request.id, state="pending")
    change = change.values(state=state, decided_by=by, decided_at=moment, note=note)
    if session.scalar(change.returning(ApprovalRequest.id)) is None:
        return False
    if state == "approved" and request.hours:
        request.open, request.ends_at = True, moment + timedelta(hours=request.hours)
    return True
