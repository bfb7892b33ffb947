"""What the planner is handed: what the bot remembers, and what it saw on the forge.

Whatever could not be read is absent and has an entry in `findings`. Nothing is planned from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from bot.forge.types import ForgeToken, Level, Repo, Rule, TagRule, User, can_write
from bot.reconcile.wanted import Post, Scope


class Bound(NamedTuple):
    """An id on the forge, and what tells its holder from a later one."""

    forge_id: int | None = None
    nonce: str | None = None
    created: int | None = None
    existed_by: int | None = None


class AccountRecord(NamedTuple):
    login: str
    agent: str
    user_id: int | None = None
    nonce: str | None = None
    confined: bool = False
    locked: bool = False
    created: int | None = None
    existed_by: int | None = None

    @property
    def bound(self) -> Bound:
        return Bound(self.user_id, self.nonce, self.created, self.existed_by)


StandIns = Mapping[str, list[str]]
"""By team: the members who are listed in its place while it holds an agent."""


class Kept(NamedTuple):
    """What is the bot's in a rule."""

    allowlists: frozenset[str] = frozenset()
    made: bool = False
    # By the name of an allowlist that is the owners'.
    stand_ins: Mapping[str, StandIns] = {}
    created: int | None = None

    def outlived(self, name: str, rules: Sequence[Rule]) -> bool:
        """Whether its rule is gone. One that the owners made in its place is theirs alone."""
        named = [rule for rule in rules if rule.name == name]
        return self.created not in (None, *(rule.created for rule in named or rules))


@dataclass(frozen=True)
class Memory:
    accounts: tuple[AccountRecord, ...] = ()
    # By (kind, name).
    bindings: Mapping[tuple[str, str], Bound] = field(default_factory=dict)
    # By repo id, then rule name.
    kept: Mapping[int, Mapping[str, Kept]] = field(default_factory=dict)
    masked: Mapping[tuple[int, str], str] = field(default_factory=dict)
    # The ids of the repos in which the bot made tag rules.
    tagged: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Seat:
    """An agent's account: the one that it should have, or one that it should have left."""

    record: AccountRecord
    # None if it does not exist, or is not the bot's to use.
    user: User | None
    # None if the agent has left this account.
    post: Post | None
    # Why nothing may be granted to it.
    obstacle: str | None = None
    tokens: tuple[ForgeToken, ...] = ()

    @property
    def agent(self) -> str:
        return self.record.agent

    @property
    def login(self) -> str:
        return self.user.login if self.user else self.record.login


@dataclass(frozen=True)
class TeamAccess:
    name: str
    level: Level
    humans: frozenset[str]
    agents: frozenset[str]
    # A direct grant below this level cannot be read from the forge.
    shown: Level = "none"


@dataclass(frozen=True)
class Guard:
    """All that bears on who can change a repo's protected branches."""

    rules: tuple[Rule, ...] = ()
    effective: Rule | None = None
    has_branch: bool = True
    # Collaborators with write or more who are not agents.
    writers: frozenset[str] = frozenset()
    teams: tuple[TeamAccess, ...] = ()
    # Read only where an agent is to write, or the bot has made some.
    tag_rules: tuple[TagRule, ...] = ()
    # Read only where an agent is to write: the branches that have a rule, or are to get one.
    branches: frozenset[str] = frozenset()
    # Read only where the default branch is to get its first rule.
    has_workflows: bool = False

    @property
    def all_writers(self) -> frozenset[str]:
        """Everyone but agents who can write, directly or through a team."""
        return self.writers.union(*(team.humans for team in self.teams if can_write(team.level)))


@dataclass(frozen=True)
class Site:
    """One repo to visit, and what it is to the policy."""

    # Lower-cased: the name in the policy, which a renamed repo no longer has.
    name: str
    kind: Literal["listed", "vault", "policy", "other"]
    # None if it does not exist, or is not the bot's to use.
    repo: Repo | None
    # The agents whose grants here are looked at. None: all.
    agents: frozenset[str] | None = None
    # Why nothing may be granted on it.
    obstacle: str | None = None
    # The direct grants of the agents looked at, by user id.
    grants: Mapping[int, Level] = field(default_factory=dict)
    # The logins of all collaborators who are agents.
    agent_logins: frozenset[str] = frozenset()
    guard: Guard | None = None
    # For a vault: whether its protected files are right.
    seeded: bool = False


@dataclass(frozen=True)
class Finding:
    """Something that a human should know. `repo` and `agent` say which receipt line it answers."""

    kind: Literal["failed", "withheld", "notice"]
    text: str
    repo: str | None = None
    agent: str | None = None


# Stands in `Finding.agent` for a finding about the repo's protection.
PROTECTION = "*"
# Stands in `Finding.repo` for a finding that answers no line of a receipt.
ELSEWHERE = "#"


@dataclass(frozen=True)
class Observed:
    scope: Scope
    me: User
    branch: str
    memory: Memory
    seats: tuple[Seat, ...]
    sites: tuple[Site, ...]
    # By the login in office.yaml: the account bound to it, or else the one that has it now.
    approvers: Mapping[str, User | None]
    findings: tuple[Finding, ...]
    leads: Mapping[str, User | None] = field(default_factory=dict)
