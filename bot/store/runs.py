"""Runs: who started each and on what terms, its lease, and how it ended."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger, ForeignKey, func, or_, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store import ledger
from bot.store.columns import GROWING_IDS, Table
from bot.store.tokens import Token, revoke_token


class RunRecord(Table):
    __tablename__ = "runs"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    agent: Mapped[str] = mapped_column(index=True)
    by: Mapped[str]
    started_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None] = mapped_column(index=True)
    outcome: Mapped[str | None]
    # As last reported. Null if nothing was.
    cost_usd: Mapped[float | None]
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    user_id: Mapped[int] = mapped_column(BigInteger)
    # The name of its token on the forge, until that is deleted.
    forge_token: Mapped[str | None]
    # On `gateway`: its token for git.
    git_token_id: Mapped[int | None]
    # Null for a run on the bot's own machine.
    runner_token_id: Mapped[int | None]
    # From when it is told to stop. Its lease is then not renewed, and leaves time to wind down.
    stop_reason: Mapped[str | None]
    # When its runner reported the end.
    last_report_at: Mapped[datetime | None]
    # The rest is null in a row from before revision 0007.
    lease: Mapped[str | None]
    # Its own, because replicas may be set differently and its runner counts on one length.
    lease_seconds: Mapped[float | None]
    lease_ends_at: Mapped[datetime | None]
    # No lease goes past it.
    limit_at: Mapped[datetime | None]
    machine: Mapped[str | None]
    commit: Mapped[str | None]
    # What it started with: `powers`, `windows`, `variables`, and a digest of its `settings`.
    terms: Mapped[dict[str, Any] | None]
    # How many tool calls it made, which may be more than are kept.
    calls: Mapped[int | None]

    @property
    def token_ids(self) -> list[int]:
        return list(filter(None, (self.token_id, self.git_token_id)))

    def outcome_or(self, other: str) -> str:
        """A reason to stop stands, however the run then ended."""
        return f"was stopped: {self.stop_reason}" if self.stop_reason else other


def running(session: Session) -> set[str]:
    return set(session.scalars(select(RunRecord.agent).where(RunRecord.ended_at.is_(None))))


def has_office_token(session: Session, token_id: int) -> bool:
    """Whether a run in progress calls the office with it."""
    return bool(session.scalar(select(RunRecord.id).filter_by(ended_at=None, token_id=token_id)))


def last_starts(session: Session) -> dict[str, datetime]:
    query = select(RunRecord.agent, func.max(RunRecord.started_at)).group_by(RunRecord.agent)
    return dict(session.execute(query).all())


def own_token_times(
    session: Session, until: datetime
) -> dict[str, list[tuple[datetime, datetime]]]:
    """By agent: when it had each token that someone made to launch it in a way of their own."""
    of_runs = select(RunRecord.token_id).union(
        select(RunRecord.git_token_id).where(RunRecord.git_token_id.is_not(None))
    )
    found: dict[str, list[tuple[datetime, datetime]]] = {}
    for token in session.scalars(select(Token).where(Token.id.not_in(of_runs))):
        if token.agent:
            end = min(filter(None, (token.expires_at, token.revoked_at, until)))
            found.setdefault(token.agent, []).append((token.created_at, end))
    return found


def spent(session: Session, agent: str, since: datetime, until: datetime | None = None) -> float:
    """A run's cost counts on the day that it ends, and until then on the present one."""
    recent = or_(RunRecord.ended_at >= since, RunRecord.ended_at.is_(None))
    total = select(func.sum(RunRecord.cost_usd)).where(RunRecord.agent == agent, recent)
    return session.scalar(total.where(RunRecord.ended_at < until) if until else total) or 0.0


def start_of_day(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def spent_today(session: Session, agent: str) -> float:
    return spent(session, agent, start_of_day(now()))


def renew(session: Session, run: RunRecord) -> None:
    """Its tokens expire with the lease, so they die even while no server is up to end it."""
    run.lease_ends_at = until = now() + timedelta(seconds=run.lease_seconds or 0)
    session.execute(update(Token).where(Token.id.in_(run.token_ids)).values(expires_at=until))


def _revoke_tokens(session: Session, run: RunRecord) -> None:
    for token_id in run.token_ids:
        revoke_token(session, session.get_one(Token, token_id), "its run is over")


def stop(session: Session, run: RunRecord, reason: str) -> None:
    """The first reason stands."""
    if run.stop_reason is None:
        run.stop_reason = reason
        _revoke_tokens(session, run)


def end(session: Session, run: RunRecord, outcome: str) -> None:
    _revoke_tokens(session, run)
    run.ended_at, run.outcome, cost = now(), outcome, run.cost_usd
    verb = "cost" if run.last_report_at else "had reported"
    price = "its cost is unknown" if cost is None else f"it {verb} ${cost:.4f}"
    text = f"run {run.id} of {run.agent} {outcome}; {price}"
    ledger.record(
        session, "run.ended", text, agent=run.agent, run=run.id, outcome=outcome, cost_usd=cost
    )


def unfinished(session: Session, agent: str | None = None) -> Sequence[RunRecord]:
    query = select(RunRecord).filter_by(ended_at=None)
    return session.scalars(query.filter_by(agent=agent) if agent else query).all()


def ended_with_forge_token(session: Session) -> Sequence[RunRecord]:
    left = RunRecord.ended_at.is_not(None) & RunRecord.forge_token.is_not(None)
    return session.scalars(select(RunRecord).where(left)).all()


def forge_tokens(session: Session, user_id: int) -> set[str | None]:
    return set(session.scalars(select(RunRecord.forge_token).filter_by(user_id=user_id)))


def forget_forge_token(session: Session, run_id: int) -> None:
    session.execute(update(RunRecord).filter_by(id=run_id).values(forge_token=None))


def add(session: Session, run: RunRecord) -> None:
    session.add(run)
    session.flush()


def get(session: Session, run_id: int) -> RunRecord | None:
    return session.get(RunRecord, run_id)
