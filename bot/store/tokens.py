"""Office tokens, stored only as hashes."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store import ledger
from bot.store.columns import GROWING_IDS, Table


class Token(Table):
    """An office token: an agent's, or a human's or service's with capabilities of its own."""

    __tablename__ = "tokens"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str] = mapped_column(unique=True)
    agent: Mapped[str | None] = mapped_column(index=True)
    login: Mapped[str | None]
    capabilities: Mapped[list[str]] = mapped_column(default=list)
    # With `run:start`: the agents that it may run.
    agents: Mapped[list[str] | None]
    note: Mapped[str] = mapped_column(default="")
    created_by: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


# Built once, as are the others that every call and every git request makes.
_WITH_HASH = select(Token).filter_by(hash=bindparam("hash"))


def revoke_token(session: Session, token: Token, why: str = "", actor: str = ledger.BOT) -> None:
    change = update(Token).filter_by(id=token.id, revoked_at=None).values(revoked_at=now())
    if session.scalar(change.returning(Token.id)) is not None:
        text = f"token {token.id} of {token.agent or token.login} is revoked{why and f': {why}'}"
        ledger.record(
            session, "token.revoked", text, agent=token.agent, actor=actor, token=token.id
        )


def add(session: Session, token: Token) -> None:
    session.add(token)
    session.flush()


def get(session: Session, token_id: int) -> Token | None:
    return session.get(Token, token_id)


def among(session: Session, token_ids: Collection[int]) -> Sequence[Token]:
    return session.scalars(select(Token).where(Token.id.in_(token_ids))).all()


def with_hash(session: Session, hashed: str) -> Token | None:
    return session.scalar(_WITH_HASH, {"hash": hashed})


def every(session: Session, *, revoked: bool) -> Sequence[Token]:
    query = select(Token).order_by(Token.id)
    return session.scalars(query if revoked else query.filter_by(revoked_at=None)).all()
