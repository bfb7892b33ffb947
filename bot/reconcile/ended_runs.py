"""The record of runs, and the clearing up after one that was killed.

A run holds its agent's lock for as long as it lives, so a free lock beside an unfinished record
means that the process is gone.
"""

import sys
from collections.abc import Callable
from datetime import datetime

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from bot.clock import now
from bot.connection import Bot
from bot.errors import BotError
from bot.forge.gitea.remember import recall
from bot.forge.plans import ELSEWHERE, Finding
from bot.forge.records import AccountRecord
from bot.forge.wanted import Scope
from bot.store import ledger
from bot.store.backends import BusyError
from bot.store.chores import Chore
from bot.store.endings import revoke_token
from bot.store.runs import RunRecord
from bot.store.tokens import Token
from bot.trust.bound import recorded_user

TOKEN_PREFIX = "policybot-run-"


def lock_name(agent: str) -> str:
    return f"run-{agent}"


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
    revoke_token(session, session.get_one(Token, run.token_id), "its run is over")


def end(session: Session, run: RunRecord, outcome: str, cost: float | None) -> None:
    revoke_office_token(session, run)
    run.ended_at, run.outcome, run.cost_usd = now(), outcome, cost
    price = "its cost is unknown" if cost is None else f"it cost ${cost:.4f}"
    text = f"run {run.id} of {run.agent} {outcome}; {price}"
    ledger.record(
        session, "run.ended", text, agent=run.agent, run=run.id, outcome=outcome, cost_usd=cost
    )


def end_killed(bot: Bot, agent: str) -> None:
    """The caller holds the agent's lock."""
    with bot.store.begin() as session:
        for run in session.scalars(select(RunRecord).filter_by(agent=agent, ended_at=None)).all():
            end(session, run, "was killed", None)
            session.add(Chore(scope=Scope().as_json()))


def end_all_killed(bot: Bot) -> None:
    with bot.store.begin() as session:
        agents = running(session)
    for agent in agents:
        try:
            with bot.store.lock(lock_name(agent), patience=0):
                end_killed(bot, agent)
        except BusyError:
            continue


def delete_forge_token(bot: Bot, run: RunRecord) -> None:
    """Forge tokens never expire by themselves."""
    with bot.store.begin() as session:
        records = [record for record in recall(session).accounts if record.user_id == run.user_id]
    # An account is forgotten only once it is gone, or has been locked and cleared of tokens.
    for record in records:
        _delete_tokens(bot, record, lambda name: name == run.forge_token)
    with bot.store.begin() as session:
        session.execute(update(RunRecord).filter_by(id=run.id).values(forge_token=None))


def delete_unrecorded_tokens(bot: Bot, user_id: int, login: str) -> None:
    """Those of runs that a lost database knew of, which no sweep would find."""
    with bot.store.begin() as session:
        known = set(session.scalars(select(RunRecord.forge_token).filter_by(user_id=user_id)))
    # `trust` has just found this account on the forge, so whoever holds the id is meant.
    record = AccountRecord(login, "", user_id, existed_by=sys.maxsize)
    _delete_tokens(bot, record, lambda name: name.startswith(TOKEN_PREFIX) and name not in known)


def _delete_tokens(bot: Bot, record: AccountRecord, chosen: Callable[[str], bool]) -> None:
    if user := recorded_user(bot, record):
        for token in bot.forge.tokens(user.login):
            if chosen(token.name):
                bot.forge.delete_token(user.login, token.id)


def delete_left_tokens(bot: Bot) -> list[Finding]:
    with bot.store.begin() as session:
        runs = session.scalars(
            select(RunRecord).where(
                RunRecord.ended_at.is_not(None), RunRecord.forge_token.is_not(None)
            )
        ).all()
    findings = []
    for run in runs:
        try:
            delete_forge_token(bot, run)
        except BotError as error:
            findings.append(
                Finding("failed", f"the forge token of run {run.id}: {error}", ELSEWHERE)
            )
    return findings
