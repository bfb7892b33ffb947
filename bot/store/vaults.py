"""When each vault's protected files were last found right, so that a sweep can skip the rest."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import BigInteger, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.store.columns import Table


class VaultCheck(Table):
    __tablename__ = "vault_checks"

    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    # Of the vault's last push and of the files that it was to hold.
    digest: Mapped[str]
    at: Mapped[datetime]


def checks(session: Session) -> dict[int, tuple[str, datetime]]:
    rows = session.execute(select(VaultCheck.repo_id, VaultCheck.digest, VaultCheck.at))
    return {repo_id: (digest, at) for repo_id, digest, at in rows}


def note_checks(session: Session, digests: Mapping[int, str]) -> None:
    for repo_id, digest in digests.items():
        session.merge(VaultCheck(repo_id=repo_id, digest=digest, at=now()))
