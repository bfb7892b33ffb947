"""Reads past runs, and the ledger's events that belong to one."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Row, and_, func, or_, select
from sqlalchemy.orm import Session

from bot.store.ledger import Event
from bot.store.run_details import RunText
from bot.store.runs import RunRecord


def latest(
    session: Session,
    limit: int,
    *,
    agent: str | None = None,
    among: Collection[str] | None = None,
    before: int | None = None,
) -> Sequence[Row[RunRecord, str]]:
    """Newest first, each with its prompt if that is kept."""
    query = select(RunRecord, RunText.prompt).outerjoin(RunText)
    if agent is not None:
        query = query.where(RunRecord.agent == agent)
    if among is not None:
        query = query.where(RunRecord.agent.in_(among))
    if before is not None:
        query = query.where(RunRecord.id < before)
    return session.execute(query.order_by(RunRecord.id.desc()).limit(limit)).all()


def events(
    session: Session, run: RunRecord, until: datetime, meanwhile: Collection[str], most: int
) -> tuple[list[Event], dict[str, int]]:
    """What it did or was refused, and what of the kinds `meanwhile` befell its agent. Oldest first.

    The limit is for each kind, so that a flood of one hides no other. Also says how many of each
    kind it left out.
    """
    during = Event.at.between(run.started_at, until)
    # Before leases, an event named no token. A proposal's `agent` is the one that it is about.
    its_own: ColumnElement[bool] = Event.token_id.in_(run.token_ids)
    if not run.lease:
        its_own = during & or_(Event.agent == run.agent, Event.kind.startswith("proposal."))
    found: list[Event] = []
    left_out = {}
    for which in (
        and_(its_own, Event.actor == run.agent, Event.kind.not_in(meanwhile)),
        and_(during, Event.agent == run.agent, Event.kind.in_(meanwhile)),
    ):
        for kind, count in _counts(session, which & ~Event.kind.startswith("token.")):
            query = select(Event).where(which, Event.kind == kind).order_by(Event.id)
            found += session.scalars(query.limit(most))
            if count > most:
                left_out[kind] = count - most
    return sorted(found, key=lambda event: event.id), left_out


def runs_behind(
    session: Session, event_ids: Collection[int], among: Collection[str] | None
) -> dict[int, int]:
    """For each of these events that a run of these agents caused, the run."""
    its_token = or_(Event.token_id == RunRecord.token_id, Event.token_id == RunRecord.git_token_id)
    query = select(Event.id, RunRecord.id).where(Event.id.in_(event_ids))
    query = query.join(RunRecord, its_token & (RunRecord.agent == Event.actor))
    if among is not None:
        query = query.where(RunRecord.agent.in_(among))
    return dict(session.execute(query).all())


def _counts(session: Session, which: ColumnElement[bool]) -> Sequence[Row[str, int]]:
    query = select(Event.kind, func.count()).where(which).group_by(Event.kind)
    return session.execute(query.order_by(Event.kind)).all()
