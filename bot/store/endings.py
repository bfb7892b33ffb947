"""Ends tokens and windows, and all that an agent holds in the office when it leaves."""

from collections.abc import Collection, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from bot.clock import now
from bot.store import ledger
from bot.store.requests import ApprovalRequest
from bot.store.tokens import Token


def revoke_token(session: Session, token: Token, why: str = "", actor: str = ledger.BOT) -> None:
    change = update(Token).filter_by(id=token.id, revoked_at=None).values(revoked_at=now())
    if session.scalar(change.returning(Token.id)) is not None:
        text = f"token {token.id} of {token.agent or token.login} is revoked{why and f': {why}'}"
        ledger.record(
            session, "token.revoked", text, agent=token.agent, actor=actor, token=token.id
        )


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
