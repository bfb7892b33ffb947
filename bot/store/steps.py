"""The policy repo, each judged step of its main branch, and the step that approved each power."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey, insert, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.clock import now
from bot.forge.records import Bound
from bot.forge.values import Repo
from bot.store import policy_format
from bot.store.columns import GROWING_IDS, Dated, Table
from policy_schema import Policy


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

    @property
    def bound(self) -> Bound:
        return Bound(self.repo_id, None, self.created, self.existed_by)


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
    # By the forge's clock. Long before `at` if no server was up. Null in a release's rows.
    merged_at: Mapped[datetime | None]
    reviewers: Mapped[list[str]] = mapped_column(default=list)
    # Why the step approved nothing. Null if it was approved.
    unapproved: Mapped[str | None]
    policy: Mapped[bytes] = mapped_column(deferred=True)
    # Whether its receipt is written and has nothing outstanding.
    settled: Mapped[bool] = mapped_column(default=False, index=True)

    @property
    def name(self) -> str:
        return f"#{self.pull}" if self.pull else self.commit[:7]


class Origin(Table):
    """The step that approved a power."""

    __tablename__ = "origins"
    agent: Mapped[str] = mapped_column(primary_key=True)
    capability: Mapped[str] = mapped_column(primary_key=True)
    target: Mapped[str] = mapped_column(primary_key=True)
    step_id: Mapped[int] = mapped_column(ForeignKey("steps.id"), primary_key=True)
    # The id of the unapproved step that brought the power to main, if it waited there.
    waited_since: Mapped[int | None]


_LATEST = select(Step).order_by(Step.id.desc()).limit(1)


def policy_after(step: Step) -> Policy:
    return policy_format.unpack(step.policy)


def policy_before(session: Session, step: Step) -> Policy | None:
    earlier = session.scalar(
        select(Step).where(Step.id < step.id).order_by(Step.id.desc()).limit(1)
    )
    return policy_after(earlier) if earlier else None


def policy_repo(session: Session) -> PolicyRepo | None:
    return session.get(PolicyRepo, 1)


def bind_policy_repo(session: Session, repo: Repo, salt: str | None = None) -> None:
    """Without a salt it gets a new one, so that no status posted so far counts."""
    facts = {"repo_id": repo.id, "created": repo.created, "branch": repo.default_branch}
    session.merge(PolicyRepo(id=1, salt=salt or secrets.token_hex(16), **facts))


def update_policy_repo(session: Session, **values: int | None) -> None:
    session.execute(update(PolicyRepo).values(**values))


def add(session: Session, step: Step, policy: Policy) -> None:
    step.policy, step.settled = policy_format.pack(policy), step.pull is None
    session.add(step)
    session.flush()


def get(session: Session, step_id: int) -> Step:
    return session.get_one(Step, step_id)


def latest(session: Session) -> Step | None:
    return session.scalar(_LATEST)


def newest_first(
    session: Session, up_to: int | None = None, limit: int | None = None
) -> Sequence[Step]:
    query = select(Step).order_by(Step.id.desc()).limit(limit)
    return session.scalars(query if up_to is None else query.where(Step.id <= up_to)).all()


def policies_back_from(session: Session, step_id: int) -> Iterator[tuple[datetime, Policy]]:
    """Newest first, each with the time from which it was in force."""
    query = select(Step.id, Step.at, Step.policy).order_by(Step.id.desc()).limit(1)
    while row := session.execute(query.where(Step.id <= step_id)).first():
        yield row.at, policy_format.unpack(row.policy)
        step_id = row.id - 1


def of_pull(session: Session, number: int) -> Step | None:
    return session.scalar(select(Step).filter_by(pull=number))


def unsettled(session: Session, up_to: int) -> Sequence[int]:
    """The ids of the merges whose receipt is due, oldest first."""
    due = select(Step.id).where(~Step.settled, Step.id <= up_to, Step.pull.is_not(None))
    return session.scalars(due.order_by(Step.id)).all()


def settle(session: Session, step_id: int) -> None:
    session.execute(update(Step).filter_by(id=step_id).values(settled=True))


def forget_pulls(session: Session, step_id: int | None = None) -> None:
    """For one step or for all: the number no longer stands for the pull request that was merged."""
    change = update(Step).values(pull=None, settled=True)
    session.execute(change if step_id is None else change.filter_by(id=step_id))


def add_origins(
    session: Session, step: Step, powers: Mapping[tuple[str, str, str], Step | None]
) -> None:
    """Each key is (agent, capability, target), with the step since which it waited on main."""
    rows = [
        {"agent": agent, "capability": name, "target": target, "waited_since": since and since.id}
        for (agent, name, target), since in powers.items()
    ]
    if rows:
        session.execute(insert(Origin), [row | {"step_id": step.id} for row in rows])
