"""Windows count only until their end, whoever looks. This makes the forge follow."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.clock import now
from bot.connection import Bot
from bot.forge.plans import Outcome
from bot.forge.wanted import grants_of
from bot.reconcile import stops
from bot.store.chores import Chore
from bot.store.endings import close_window
from bot.store.requests import ApprovalRequest


def leave_chore(session: Session, window: ApprovalRequest) -> None:
    if scope := grants_of(window):
        session.add(Chore(scope=scope.as_json()))


def follow_now(bot: Bot, window: ApprovalRequest) -> Outcome:
    """Take from the forge what a window gave, once it has been closed or has run out.

    It waits for no other work. What fails is a `failed` finding, which the window's chore retries.
    """
    if not (scope := grants_of(window)):
        return Outcome()
    if bot.observing:
        return Outcome(findings=[stops.OBSERVING])
    return stops.take_away(bot, scope)


def due(session: Session, moment: datetime) -> Sequence[ApprovalRequest]:
    """The windows that had run out by then, and are not closed on record."""
    ended = ApprovalRequest.open & (ApprovalRequest.ends_at <= moment)
    return session.scalars(select(ApprovalRequest).where(ended)).all()


def close_due(bot: Bot) -> None:
    with bot.store.begin() as session:
        for window in due(session, now()):
            if close_window(session, window, "its time is up"):
                leave_chore(session, window)
