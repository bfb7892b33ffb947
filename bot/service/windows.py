"""Windows count only until their end, whoever looks. This makes the forge follow."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.connection import Bot
from bot.reconcile.apply import Outcome
from bot.reconcile.wanted import Scope
from bot.service import stops
from bot.store.endings import close_window
from bot.store.in_force import powers_of
from bot.store.tables import ApprovalRequest, Chore, now
from policy_schema.powers import forge_grants


def leave_chore(session: Session, window: ApprovalRequest) -> None:
    if scope := _scope(window):
        session.add(Chore(scope=scope.as_json()))


def follow_now(bot: Bot, window: ApprovalRequest) -> Outcome:
    """Take from the forge what a window gave, once its closing has been committed.

    It waits for no other work. What fails is a `failed` finding, which the window's chore retries.
    """
    if not (scope := _scope(window)):
        return Outcome()
    if bot.observing:
        return Outcome(findings=[stops.OBSERVING])
    return stops.take_away(bot, scope)


def _scope(window: ApprovalRequest) -> Scope:
    repos = forge_grants(powers_of(window))
    return Scope(grants=frozenset((repo.lower(), window.agent) for repo in repos))


def close_due(bot: Bot) -> None:
    due = select(ApprovalRequest).where(ApprovalRequest.open, ApprovalRequest.ends_at <= now())
    with bot.store.begin() as session:
        for window in session.scalars(due).all():
            if close_window(session, window, "its time is up"):
                leave_chore(session, window)
