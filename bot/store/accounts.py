"""Agents' accounts on the forge."""

from collections.abc import Collection

from sqlalchemy import BigInteger, delete, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.forge.records import AccountRecord, is_bound
from bot.forge.values import User
from bot.store import ledger
from bot.store.columns import Dated, Table
from bot.store.database import Store


class Account(Dated, Table):
    """An agent's forge account. The row and its nonce exist before the account does."""

    __tablename__ = "accounts"
    login: Mapped[str] = mapped_column(primary_key=True)
    agent: Mapped[str] = mapped_column(index=True)
    user_id: Mapped[int | None] = mapped_column(BigInteger, unique=True)
    # Null for an adopted account.
    nonce: Mapped[str | None]
    # The forge does not show these limits, so only this says that they were set.
    confined: Mapped[bool] = mapped_column(default=False)
    # The bot unlocks only what it locked.
    locked: Mapped[bool] = mapped_column(default=False)


def every(session: Session, **where: str | int | None) -> list[AccountRecord]:
    columns = (getattr(Account, name) for name in AccountRecord._fields)
    return [AccountRecord(*row) for row in session.execute(select(*columns).filter_by(**where))]


def get(session: Session, login: str) -> AccountRecord | None:
    return next(iter(every(session, login=login)), None)


def agent_behind(session: Session, user: User) -> str | None:
    records = every(session, user_id=user.id)
    return next((r.agent for r in records if is_bound(user, r.login, r.bound)), None)


def save(session: Session, record: AccountRecord) -> None:
    session.merge(Account(**record._asdict()))


def replace(session: Session, record: AccountRecord) -> None:
    """Saves it in place of any other record of that account."""
    session.execute(delete(Account).filter_by(user_id=record.user_id))
    save(session, record)


def change(session: Session, login: str, **values: int | None) -> None:
    session.execute(update(Account).filter_by(login=login).values(**values))


def free_id(session: Session, user: User, login: str) -> None:
    """Takes the account's id off any record but that of `login`."""
    row = session.scalar(select(Account).where(Account.user_id == user.id, Account.login != login))
    if row and agent_behind(session, user):
        session.delete(row)
    elif row:
        # Its account was lost in a restore. With a creation time, it adopts no other unasked.
        row.user_id, row.created = None, row.created or 0
    session.flush()


def bind(session: Session, record: AccountRecord, user: User) -> None:
    free_id(session, user, record.login)
    save(session, record._replace(user_id=user.id, created=user.created))
    text = f"{record.login} is the account of {record.agent}"
    ledger.record(session, "account.bound", text, agent=record.agent, user_id=user.id)


def forget_adopted(session: Session, but: Collection[str]) -> None:
    session.execute(delete(Account).where(Account.nonce.is_(None), Account.login.not_in(but)))


def salvage(store: Store, agent: str | None = None) -> list[AccountRecord]:
    """What can be read of an agent's accounts, or of all, in a database that may not open."""
    return [
        AccountRecord(**{name: row[name] for name in AccountRecord._fields if name in row})
        for row in store.salvage(Account.__tablename__)
        if agent in (None, row["agent"]) and row["user_id"]
    ]
