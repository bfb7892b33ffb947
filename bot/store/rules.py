"""What the bot wrote in repos' protection and grants, where the forge does not show it."""

from typing import Any

from sqlalchemy import BigInteger
from sqlalchemy.orm import Mapped, mapped_column

from bot.store.columns import Table


class ManagedRule(Table):
    """A protection rule in which the bot changed allowlists, and so keeps them current."""

    __tablename__ = "kept_rules"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    allowlists: Mapped[list[str]]
    made: Mapped[bool]
    # By allowlist, then team: the members listed in place of a team that holds an agent.
    stand_ins: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # When the forge made the rule. Null until that has been read.
    created: Mapped[int | None] = mapped_column(BigInteger)


class TaggedRepo(Table):
    """A repo in which the bot made tag rules, and so keeps their allowlists current."""

    __tablename__ = "tagged_repos"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)


class MaskedGrant(Table):
    """The level last written for a grant that a team's higher level hides from every read."""

    __tablename__ = "masked_grants"
    repo_id: Mapped[int] = mapped_column(BigInteger, primary_key=True)
    agent: Mapped[str] = mapped_column(primary_key=True)
    level: Mapped[str]
