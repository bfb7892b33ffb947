"""The branches that agents created through the gateway. The forge does not say who made one."""

from collections.abc import Collection

from sqlalchemy import BigInteger, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from bot.forge.values import Repo
from bot.store.columns import Table


class AgentBranch(Table):
    __tablename__ = "agent_branches"

    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)
    name: Mapped[str] = mapped_column(primary_key=True)
    # A restored forge hands a repo's id out again.
    repo_created: Mapped[int | None] = mapped_column(BigInteger)
    agent: Mapped[str]
    # Where the agent left it. While a push is under way, both ends of that push.
    commits: Mapped[list[str]]


def named(session: Session, repo: Repo, names: Collection[str]) -> dict[str, AgentBranch]:
    query = select(AgentBranch).filter_by(repo_id=repo.id, repo_created=repo.created)
    return {row.name: row for row in session.scalars(query.where(AgentBranch.name.in_(names)))}


def save(session: Session, repo: Repo, name: str, agent: str, commits: list[str]) -> None:
    place = {"repo_id": repo.id, "repo_created": repo.created, "name": name}
    session.merge(AgentBranch(agent=agent, commits=commits, **place))


def forget(session: Session, repo: Repo, name: str, agent: str) -> None:
    session.execute(delete(AgentBranch).filter_by(repo_id=repo.id, name=name, agent=agent))
