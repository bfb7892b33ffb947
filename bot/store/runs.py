"""The record of runs."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, func, select, update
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
    # Null if the client did not live to report it.
    cost_usd: Mapped[float | None]
    token_id: Mapped[int] = mapped_column(ForeignKey("tokens.id"))
    user_id: Mapped[int] = mapped_column(BigInteger)
    # The name of its token on the forge, until that is deleted.
    forge_token: Mapped[str | None]
    # On `gateway`: its token for git.
    git_token_id: Mapped[int | None]


def running(session: Session) -> set[str]:
    return set(session.scalars(select(RunRecord.agent).where(RunRecord.ended_at.is_(None))))


def spent(session: Session, agent: str, since: datetime, until: datetime | None = None) -> float:
    """A run's cost is known when it ends, and counts then."""
    total = select(func.sum(RunRecord.cost_usd)).where(
        RunRecord.agent == agent, RunRecord.ended_at >= since
    )
    return session.scalar(total.where(RunRecord.ended_at < until) if until else total) or 0.0


def start_of_day(moment: datetime) -> datetime:
    return moment.replace(hour=0, minute=0, second=0, microsecond=0)


def spent_today(session: Session, agent: str) -> float:
    return spent(session, agent, start_of_day(now()))


def revoke_office_token(session: Session, run: RunRecord) -> None:
    for token_id in filter(None, (run.token_id, run.git_token_id)):
        revoke_token(session, session.get_one(Token, token_id), "its run is over")


def end(session: Session, run: RunRecord, outcome: str, cost: float | None) -> None:
    revoke_office_token(session, run)
    run.ended_at, run.outcome, run.cost_usd = now(), outcome, cost
    price = "its cost is unknown" if cost is None else f"it cost ${cost:.4f}"
    text = f"run {run.id} of {run.agent} {outcome}; {price}"
    ledger.record(
        session, "run.ended", text, agent=run.agent, run=run.id, outcome=outcome, cost_usd=cost
    )


def unfinished(session: Session, agent: str) -> Sequence[RunRecord]:
    return session.scalars(select(RunRecord).filter_by(agent=agent, ended_at=None)).all()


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


def get(session: Session, run_id: int) -> RunRecord:
    return session.get_one(RunRecord, run_id)


def latest(session: Session, agent: str, limit: int) -> Sequence[RunRecord]:
    query = select(RunRecord).filter_by(agent=agent).order_by(RunRecord.id.desc())
    return session.scalars(query.limit(limit)).all()
