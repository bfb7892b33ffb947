"""What only Gitea and Forgejo hold, as values. Names inside sets are lower-cased."""

import re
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

    def covers(self, branch: str) -> bool:
        """A plain name ignores case. In a glob only `**` crosses a slash."""
        if not any(mark in self.name for mark in "*?[]{}\\"):
            return self.name.lower() == branch.lower()
        try:
            return re.fullmatch(_GLOB_PART.sub(_as_pattern, self.name), branch) is not None
        except re.error:
            # The forge takes a glob that it cannot read for a plain name.
            return self.name == branch


_GLOB_PART = re.compile(r"\\.|\*\*+|\[[^\]]+\]|\{.*?\}|.")


def _as_pattern(found: re.Match[str]) -> str:
    part = found[0]
    if len(part) > 1 and part[0] == "[":
        inner = re.escape(part[1:-1].removeprefix("!")).replace("\\-", "-")
        return f"[{'^' * (part[1] == '!')}{inner}]"
    if len(part) > 1 and part[0] == "{":
        choices = (_GLOB_PART.sub(_as_pattern, choice) for choice in part[1:-1].split(","))
        return f"(?:{'|'.join(choices)})"
    return (
        ".*"
        if part.startswith("**")
        else {"*": "[^/]*", "?": "[^/]"}.get(part, re.escape(part[-1]))
    )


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
