"""What was seen on GitHub, as the values that the planner is handed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from bot.forge.github.rulesets import Ruleset
from bot.forge.plans import Finding
from bot.forge.records import StoredRecords
from bot.forge.values import Level, Repo, User
from bot.forge.wanted import Scope

Role = Literal["listed", "vault", "policy"]


@dataclass(frozen=True)
class SeenRepo:
    # Its name in the policy, lower-cased.
    name: str
    kind: Role
    # None with no obstacle is a vault that has yet to be made.
    repo: Repo | None
    obstacle: str | None = None
    # Whether an agent is to reach it, and if so why the agents' App cannot.
    is_wanted: bool = False
    out_of_reach: str | None = None
    # The bot's, and others that have their names, by the name that the bot gives each. None if
    # they were not read, or the plan has none here.
    rulesets: Mapping[str, Ruleset] | None = None
    files_right: bool = False
    has_merge_queue: bool = False
    # The repo behind it is held under another name, so this one must not be bound.
    is_second_name: bool = False


@dataclass(frozen=True)
class SeenPerson:
    user: User | None
    is_member: bool = False
    # On the policy repo.
    level: Level = "none"


@dataclass(frozen=True)
class SeenTeam:
    """The team of the approvers, on a server."""

    slug: str
    # None if it has yet to be made.
    id: int | None = None
    is_ours: bool = True
    members: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Seen:
    scope: Scope
    stored: StoredRecords
    app_id: int
    on_server: bool
    # The account of the agents' App. None if it cannot be used, and a finding then says why.
    agents: User | None
    repos: tuple[SeenRepo, ...]
    findings: tuple[Finding, ...]
    # By their logins in office.yaml, lower-cased. Empty if they were not read.
    people: Mapping[str, SeenPerson] = field(default_factory=dict)
    team: SeenTeam | None = None
    # The names of the granted repos that are to have a ruleset.
    opted_in: frozenset[str] = frozenset()
    # The org's plan has no rulesets for private repos.
    lacks_plan: bool = False
    # GitHub does not say that the rulesets on granted repos hold for the agents' App.
    unconfirmed: bool = False
