"""What a pass saw agents to have on the forge, once its own writes were read back. Pure.

Teams are kept apart from grants, so that a team with every agent and every repo stays small.
What could not be read is absent or None, and never stands as "none".
"""

from dataclasses import dataclass, field
from typing import Literal

from bot.forge.values import Audience, Level, Repo
from bot.forge.wanted import Scope
from policy_schema.model.layout import vault_name

# In `ForgeReading.accounts`, the machine account or the App, which all agents share.
SHARED = ""

AccountState = Literal["open", "locked", "deactivated", "missing", "unusable"]
# "some" is a grant that was to go whatever its level, so that its level was not asked for.
Direct = Level | Literal["some"]


@dataclass(frozen=True)
class AccountReading:
    login: str = ""
    # None after a write to it that was not read back.
    state: AccountState | None = "missing"
    restricted: bool = True
    admin: bool = False
    # All its grants are known: a sweep has looked for them, or it is new.
    complete: bool = False


@dataclass(frozen=True)
class TeamReading:
    level: Level
    # Of the members who are agents.
    logins: list[str]


@dataclass(frozen=True)
class RepoReading:
    # Its name on the forge. None if there is no such repo.
    called: str | None
    teams: list[str] | None
    audience: Audience | None = None
    # It is archived or a mirror.
    read_only: bool = False
    # A sweep has looked for every agent's grant on it.
    complete: bool = False

    @staticmethod
    def of(repo: Repo | None, teams: list[str] | None, *, complete: bool) -> "RepoReading":
        if repo is None:
            return RepoReading(None, [], complete=complete)
        return RepoReading(repo.name, teams, repo.audience, repo.archived or repo.mirror, complete)


@dataclass
class ForgeReading:
    """Names are in lower case. A repo's is the one in the policy, if it has one there."""

    # By agent.
    accounts: dict[str, AccountReading] = field(default_factory=dict)
    teams: dict[str, TeamReading] = field(default_factory=dict)
    repos: dict[str, RepoReading] = field(default_factory=dict)
    # By (login, repo).
    grants: dict[tuple[str, str], Direct | None] = field(default_factory=dict)


def pairs_in(scope: Scope) -> set[tuple[str, str]]:
    """Each (repo, agent) that a pass other than a sweep sets out to read."""
    return {*scope.grants, *((vault_name(agent), agent) for agent in scope.agents)}
