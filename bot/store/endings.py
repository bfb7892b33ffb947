"""Ends tokens and windows, and all that an agent holds in the office when it leaves."""

from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from bot.store.requests import ApprovalRequest, close_window
from bot.store.tokens import Token, revoke_token


def end_access(session: Session, agents: Collection[str]) -> Sequence[ApprovalRequest]:
    """Tokens, windows and open requests go for good: coming back revives none of them.

    Returns the windows, whose grants the caller must see to. Some may have run out already.
    """
    if not agents:
        return []
    live = select(Token).where(Token.agent.in_(agents), Token.revoked_at.is_(None))
    for token in session.scalars(live).all():
        revoke_token(session, token, "it is no longer active")
    theirs = select(ApprovalRequest).where(ApprovalRequest.agent.in_(agents))
    windows = session.scalars(theirs.filter_by(open=True)).all()
    for window in windows:
        close_window(session, window, "it is no longer active")
    for request in session.scalars(theirs.filter_by(state="pending")):
        request.state = "cancelled"
    return windows
