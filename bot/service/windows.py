"""Windows count only until their end, whoever looks. This makes the forge follow."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.connection import Bot
from bot.reconcile.wanted import Scope
from bot.store.endings import close_window
from bot.store.in_force import powers_of
from bot.store.tables import ApprovalRequest, Chore, now
from policy_schema.powers import forge_grants


def leave_chore(session: Session, window: ApprovalRequest) -> None:
    if repos := forge_grants(powers_of(window)):
        scope = Scope(grants=frozenset((repo.lower(), window.agent) for repo in repos))
        session.add(Chore(scope=scope.as_json()))


def close_due(bot: Bot) -> None:
    due = select(ApprovalRequest).where(ApprovalRequest.open, ApprovalRequest.ends_at <= now())
    with bot.store.begin() as session:
        for window in session.scalars(due).all():
            if close_window(session, window, "its time is up"):
                leave_chore(session, window)
