"""The names that an office lets an entry use: its repos, shell profiles and bundles."""

from collections.abc import Iterable, Mapping

from policy_schema.catalog.profiles import SHELL_PROFILES
from policy_schema.model.policy import Power
from policy_schema.model.suggest import Speller


class Vocabulary:
    """`unread` names the keys of office.yaml that could not be read.

    A name that might have been defined under such a key is let through, so that one mistake in
    office.yaml does not turn into an error in every personnel file.
    """

    def __init__(
        self,
        repos: Iterable[str],
        profiles: Mapping[str, tuple[str, ...]],
        unread: frozenset[str] = frozenset(),
    ) -> None:
        self.repos = {repo.lower(): repo for repo in repos}
        self.profiles = {**SHELL_PROFILES, **profiles}
        self.bundles: dict[str, frozenset[Power]] = {}
        self.unread = unread
        self.repo_speller = Speller(self.repos.values())
        self.profile_speller = Speller(self.profiles)
