"""The names that an office lets a file use: repos, groups, profiles, tools, bundles, roles."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from policy_schema.catalog.profiles import SHELL_PROFILES
from policy_schema.model.models import Role
from policy_schema.model.policy import Power
from policy_schema.model.suggest import Speller

# The powers that a name stands for, each with the group that it comes through, or "".
Expansion = Mapping[Power, str]


class ExpandedRole(NamedTuple):
    settings: Role
    powers: frozenset[Power]
    # The group through which each power comes, by `line_key`.
    groups: Mapping[str, str]


class Vocabulary:
    """`unread` names the keys of office.yaml that could not be read.

    A name that might have been defined under such a key is let through, so that one mistake in
    office.yaml does not turn into an error in every personnel file.

    `taken` are the names of built-in capabilities that mean a custom one in this office.
    """

    def __init__(
        self,
        repos: Iterable[str],
        profiles: Mapping[str, tuple[str, ...]],
        unread: frozenset[str] = frozenset(),
        *,
        groups: Mapping[str, tuple[str, ...]] | None = None,
        bundles: Mapping[str, Expansion] | None = None,
        roles: Mapping[str, ExpandedRole] | None = None,
        taken: frozenset[str] = frozenset(),
        servers: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.repos = {repo.lower(): repo for repo in repos}
        self.profiles = {**SHELL_PROFILES, **profiles}
        self.groups, self.bundles, self.roles = groups or {}, bundles or {}, roles or {}
        self.unread, self.taken = unread, taken
        self.repo_speller = Speller(self.repos.values())
        self.profile_speller = Speller(self.profiles)
        self.group_speller = Speller(self.groups)
        self.role_speller = Speller(self.roles)
        servers = servers or {}
        self.tools = dict.fromkeys(f"{name}/{tool}" for name in servers for tool in servers[name])
        self.server_speller = Speller(servers)
        self.tool_spellers = {name: Speller(tools) for name, tools in servers.items()}
