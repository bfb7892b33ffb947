"""The policy repo, each judged step of its main branch, and the step that approved each power."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from bot.clock import now
from bot.store.columns import GROWING_IDS, Dated, Table


class PolicyRepo(Dated, Table):
    """The one row that ties this database to its policy repo."""

    __tablename__ = "anchor"
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    repo_id: Mapped[int] = mapped_column(BigInteger)
    branch: Mapped[str]
    # Goes into every digest, so that no status from before a loss of data can be replayed.
    salt: Mapped[str]
    # The webhook that `init` installed last.
    hook_id: Mapped[int | None] = mapped_column(BigInteger)


class Step(Table):
    """One judged move of main, with the policy that was in force after it."""

    __tablename__ = "steps"
    __table_args__ = GROWING_IDS
    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    commit: Mapped[str] = mapped_column(index=True)
    # Unique: a merge is judged once, however often its commit is pushed back.
    pull: Mapped[int | None] = mapped_column(unique=True)
    proposer: Mapped[str | None]
    merged_by: Mapped[str | None]
    reviewers: Mapped[list[str]] = mapped_column(default=list)
    # Why the step approved nothing. Null if it was approved.
    unapproved: Mapped[str | None]
    policy: Mapped[bytes] = mapped_column(deferred=True)
    # Whether its receipt is written and has nothing outstanding.
    settled: Mapped[bool] = mapped_column(default=False, index=True)


class Origin(Table):
    """The step that approved a power."""

    __tablename__ = "origins"
    agent: Mapped[str] = mapped_column(primary_key=True)
    capability: Mapped[str] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    step_id: Mapped[int] = mapped_column(ForeignKey("steps.id"), primary_key=True)
    # The id of the unapproved step that brought the power to main, if it waited there.
    waited_since: Mapped[int | None]
