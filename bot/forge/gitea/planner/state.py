"""What the planner is handed: what the bot remembers, and what it saw on the forge.

Whatever could not be read is absent and has an entry in `findings`. Nothing is planned from it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from bot.forge.gitea.values import Rule, TagRule
from bot.forge.plans import Finding
from bot.forge.records import AccountRecord, StoredRecords
from bot.forge.values import ForgeToken, Level, Repo, User, can_write
from bot.forge.wanted import AgentAccess, Scope
from policy_schema.model.layout import VAULT_PREFIX


@dataclass(frozen=True)
class AgentAccount:
    """An agent's account: the one that it should have, or one that it should have left."""

    record: AccountRecord
    # None if it does not exist, or is not the bot's to use.
    user: User | None
    # None if the agent has left this account.
    access: AgentAccess | None
    # Why nothing may be granted to it.
    obstacle: str | None = None
    # Those that are to go.
    tokens: tuple[ForgeToken, ...] = ()
    keys: tuple[int, ...] = ()
    # It is a machine account: the one that all agents share, or one that they have left.
    shared: bool = False
    # Whether the bot may lock it, and touch its tokens and keys.
    lockable: bool = True

    @property
    def agent(self) -> str:
        return self.record.agent

    @property
    def login(self) -> str:
        return self.user.login if self.user else self.record.login

    @property
    def name(self) -> str:
        """What a finding calls the one who goes without."""
        return self.agent if self.shared else self.login


@dataclass(frozen=True)
class Machine:
    """The machine account, in an office that has or had one."""

    # None while no account can be used; `findings` then says why.
    user: User | None
    # Those that it was before. They lose their grants.
    left: tuple[User, ...] = ()
    findings: tuple[Finding, ...] = ()
    # The account behind the agents' token, if that is not `user`.
    waiting: User | None = None
    # False once agents have accounts of their own again.
    in_use: bool = True
    # The id of the one of `left` that is still on record. It may be a person's, bound by mistake,
    # so until `trust` it loses only what the bot has `given` it, by repo id.
    replaced: int | None = None
    given: Mapping[int, Level] = field(default_factory=dict)
    # Whether the forge took the agents' token, as it does not once the account is locked. None if
    # it gave no answer.
    token_works: bool | None = True


@dataclass(frozen=True)
class TeamAccess:
    name: str
    level: Level
    humans: frozenset[str]
    agents: frozenset[str]
    # A direct grant below this level cannot be read from the forge.
    shown: Level = "none"


@dataclass(frozen=True)
class RepoProtection:
    """All that bears on who can change a repo's protected branches."""

    rules: tuple[Rule, ...] = ()
    effective: Rule | None = None
    has_branch: bool = True
    # Collaborators with write or more who are not agents.
    writers: frozenset[str] = frozenset()
    # Those with read or more.
    readers: frozenset[str] = frozenset()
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
class RepoState:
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
    protection: RepoProtection | None = None
    # For a vault: whether its protected files are right.
    files_right: bool = False
    # If they were read just now, and found right: what to know that state by.
    checked: str = ""

    @property
    def sole_agent(self) -> str | None:
        """The agent whom this visit is about, if it is only one."""
        if self.kind == "vault":
            return self.name.removeprefix(VAULT_PREFIX)
        return next(iter(self.agents)) if self.agents and len(self.agents) == 1 else None

    def is_about(self, agent: str) -> bool:
        return self.agents is None or agent in self.agents

    def concerns(self, account: AgentAccount) -> bool:
        """Any agent's grant is the machine account's."""
        return self.is_about(account.agent) or (account.shared and bool(self.agents))


@dataclass(frozen=True)
class Observed:
    scope: Scope
    me: User
    branch: str
    stored: StoredRecords
    accounts: tuple[AgentAccount, ...]
    repos: tuple[RepoState, ...]
    # By the login in office.yaml: the account bound to it, or else the one that has it now.
    approvers: Mapping[str, User | None]
    findings: tuple[Finding, ...]
    leads: Mapping[str, User | None] = field(default_factory=dict)
    owners: Mapping[str, User | None] = field(default_factory=dict)
    machine: Machine | None = None
    # No plan depends on the rest. It says what agents have, beside what they are to have.
    # The agents whose accounts were looked up, whether they have one or not.
    looked_up: frozenset[str] = frozenset()
    # By repo id, if the org's teams were listed.
    teams: Mapping[int, tuple[TeamAccess, ...]] = field(default_factory=dict)
    # By (repo id, login), where a sweep was told the level of a grant without asking for it.
    levels: Mapping[tuple[int, str], Level] = field(default_factory=dict)

    @cached_property
    def by_user_id(self) -> Mapping[int, AgentAccount]:
        return {account.user.id: account for account in self.accounts if account.user}
