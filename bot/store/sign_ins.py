"""The desk's sign-ins, and the application on the forge that they go through."""

from datetime import datetime

from sqlalchemy import BigInteger, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.forge.values import User
from bot.store.columns import Table


class OAuthClient(Table):
    """The one application on the forge through which people sign in."""

    __tablename__ = "oauth_client"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    client_id: Mapped[str]
    secret: Mapped[str]


class SignIn(Table):
    __tablename__ = "sign_ins"
    hash: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(BigInteger)
    expires_at: Mapped[datetime]
    # The account's login and creation time then. Null in a sign-in from revision 0001.
    login: Mapped[str | None]
    created: Mapped[int | None] = mapped_column(BigInteger)


def client(session: Session) -> OAuthClient | None:
    return session.get(OAuthClient, 1)


def save_client(session: Session, client_id: str, secret: str) -> None:
    session.merge(OAuthClient(id=1, client_id=client_id, secret=secret))


def add(session: Session, hashed: str, user: User, expires: datetime) -> None:
    session.execute(delete(SignIn).where(SignIn.expires_at <= now()))
    who = {"user_id": user.id, "login": user.login, "created": user.created}
    session.add(SignIn(hash=hashed, expires_at=expires, **who))


def user_of(session: Session, hashed: str) -> User | None:
    """The account as it was when it signed in."""
    row = session.get(SignIn, hashed)
    if row is None or row.expires_at <= now() or row.login is None:
        return None
    return User(row.user_id, row.login, created=row.created)


def hashes_of(session: Session, user_id: int) -> list[str]:
    return list(session.scalars(select(SignIn.hash).filter_by(user_id=user_id)))


def remove(session: Session, hashed: str) -> None:
    session.execute(delete(SignIn).filter_by(hash=hashed))
