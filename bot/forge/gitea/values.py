"""What only Gitea and Forgejo hold, as values. Names inside sets are lower-cased."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bot.forge.values import Level


@dataclass(frozen=True)
class Team:
    id: int
    name: str
    level: Level
    all_repos: bool = False
    # What the forge counts into a member's level on a repo. It leaves out rights on single units.
    shown: Level = "none"


@dataclass(frozen=True)
class Allowlist:
    enabled: bool = False
    users: frozenset[str] = frozenset()
    teams: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Rule:
    """A branch protection rule."""

    name: str
    can_push: bool = False
    push: Allowlist = Allowlist()
    deploy_keys: bool = False
    merge: Allowlist = Allowlist()
    approve: Allowlist = Allowlist()
    requires_checks: bool = False
    checks: frozenset[str] = frozenset()
    protected_files: str = ""
    unprotected_files: str = ""
    binds_admins: bool = False
    # Lowest wins. None where the forge has no priorities, or to leave it to the forge.
    priority: int | None = field(default=None, compare=False)
    # In seconds. Rules have no id, so only this tells one from a later one of the same name.
    created: int | None = field(default=None, compare=False)
    # Settings that the bot has no opinion on, under the forge's names, so that a copy keeps them.
    others: Mapping[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class TagRule:
    """Only those listed can make, move or delete a matching tag. Any one rule lets them."""

    # A glob, or a regular expression between slashes.
    pattern: str
    allowed: Allowlist
    id: int = field(default=0, compare=False)


@dataclass(frozen=True)
class TreeEntry:
    path: str
    id: str
    mode: str


@dataclass(frozen=True)
class Hook:
    id: int
    url: str
    active: bool
    events: frozenset[str]


@dataclass(frozen=True)
class OAuthApplication:
    """An OAuth2 application of the bot's account."""

    id: int
    name: str
    client_id: str
    redirects: tuple[str, ...]
