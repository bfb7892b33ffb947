"""Ends tokens and windows, and all that an agent holds in the office when it leaves."""

from collections.abc import Collection, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from bot.store import ledger
from bot.store.ledger_details import asked_for
from bot.store.requests import ApprovalRequest, close_window
from bot.store.tokens import Token, revoke_token

_INACTIVE, _LEFT = "it is no longer active", "the agent is no longer active"


def end_access(
    session: Session, agents: Collection[str], why: str = _LEFT, by: str = ledger.BOT
) -> Sequence[ApprovalRequest]:
    """Tokens, windows and open requests go for good: coming back revives none of them.

    Returns the windows, whose grants the caller must see to. Some may have run out already.
    """
    if not agents:
        return []
    live = select(Token).where(Token.agent.in_(agents), Token.revoked_at.is_(None))
    for token in session.scalars(live).all():
        revoke_token(session, token, _INACTIVE)
    theirs = select(ApprovalRequest).where(ApprovalRequest.agent.in_(agents))
    windows = session.scalars(theirs.filter_by(open=True)).all()
    for window in windows:
        close_window(session, window, why, by)
    for request in session.scalars(theirs.filter_by(state="pending")).all():
        _cancel(session, request, why, by)
    return windows


def _cancel(session: Session, request: ApprovalRequest, why: str, by: str) -> None:
    """A lead may have decided it since it was read."""
    change = update(ApprovalRequest).filter_by(id=request.id, state="pending")
    if session.scalar(change.values(state="cancelled").returning(ApprovalRequest.id)) is not None:
        agent = request.agent
        text = f"request {request.id} of {agent} {asked_for(request)} is cancelled: {why}"
        facts = {"request": request.id, "entry": request.entry}
        ledger.record(session, "approval.cancelled", text, agent=agent, actor=by, **facts)
