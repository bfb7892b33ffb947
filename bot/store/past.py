"""Reads what was so in a span of time, in the order in which it happened.

A span includes both of its ends. Each function holds few rows in memory at a time.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, case, func, or_, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from bot.store.ledger import Event
from bot.store.requests import ApprovalRequest
from bot.store.runs import RunRecord
from bot.store.steps import Origin, Step
from bot.store.uses import DailyUse, day_of, watched_since
from policy_schema import Power

_AT_ONCE = {"yield_per": 500}


def record_begins(session: Session) -> datetime | None:
    return session.scalar(select(Step.at).order_by(Step.id).limit(1))


def step_at(session: Session, moment: datetime) -> Step | None:
    """The one in force. If a clock was set back, a step still counts only after those before it."""
    query = select(Step).order_by(Step.id.desc()).limit(1)
    following = session.scalar(select(func.min(Step.id)).where(Step.at > moment))
    return session.scalar(query.where(Step.id < following) if following else query)


def steps_between(session: Session, start: datetime, end: datetime) -> Iterator[Step]:
    """Those that came into force in the span."""
    first = session.scalar(select(func.min(Step.id)).where(Step.at >= start))
    if first and (last := step_at(session, end)):
        yield from _stream(session, select(Step).where(Step.id.between(first, last.id)), Step.id)


def origins(
    session: Session, up_to: int, agent: str | None = None
) -> Iterator[Row[int, int | None, str, str, str]]:
    query = select(
        Origin.step_id, Origin.waited_since, Origin.agent, Origin.capability, Origin.target
    ).where(Origin.step_id <= up_to)
    query = query.filter_by(agent=agent) if agent else query.execution_options(**_AT_ONCE)
    yield from session.execute(query.order_by(Origin.step_id))


def windows(
    session: Session, start: datetime, end: datetime, *, by_end: bool = False
) -> Iterator[ApprovalRequest]:
    """Those that were open at some time in the span, as they opened or as they ended."""
    opened, ended = ApprovalRequest.decided_at, ApprovalRequest.ends_at
    query = select(ApprovalRequest).where(opened <= end, ended > start, ended > opened)
    return _stream(session, query, ended if by_end else opened)


def requests(session: Session, start: datetime, end: datetime) -> Iterator[ApprovalRequest]:
    """Those that were made, waiting, decided or open as a window at some time in the span."""
    row = ApprovalRequest
    cancellations = select(Event.data["request"].as_integer()).filter_by(kind="approval.cancelled")
    cancelled: list[ColumnElement[bool]] = [row.id.in_(cancellations.where(Event.at >= start))]
    if start < (watched_since(session) or start):
        # Before the upgrade no event said when, so such a request may have been waiting.
        cancelled.append((row.state == "cancelled") & row.id.not_in(cancellations))
    lasted = or_(
        row.at >= start,
        row.decided_at >= start,
        row.ends_at > start,
        row.state == "pending",
        *cancelled,
    )
    return _stream(session, select(row).where(row.at <= end, lasted), row.id)


def runs(session: Session, start: datetime, end: datetime) -> Iterator[RunRecord]:
    lasted = RunRecord.ended_at.is_(None) | (RunRecord.ended_at >= start)
    query = select(RunRecord).where(RunRecord.started_at <= end, lasted)
    return _stream(session, query, RunRecord.id)


def last_uses(session: Session, moment: datetime) -> dict[str, dict[Power, datetime]]:
    """By agent, the latest on record by then. Of each day, that is its first or its last."""
    key = DailyUse.agent, DailyUse.capability, DailyUse.target
    latest = func.max(case((DailyUse.last <= moment, DailyUse.last), else_=DailyUse.first))
    query = select(*key, latest).where(DailyUse.day <= day_of(moment), DailyUse.first <= moment)
    found: dict[str, dict[Power, datetime]] = {}
    for agent, capability, target, at in session.execute(query.group_by(*key)):
        found.setdefault(agent, {})[Power(capability, target)] = at
    return found


def _stream(
    session: Session, query: Select[Any], order: InstrumentedAttribute[Any]
) -> Iterator[Any]:
    yield from session.scalars(query.order_by(order).execution_options(**_AT_ONCE))
