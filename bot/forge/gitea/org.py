"""The users, repos and teams of the forge, each read at most once in an observation.

A sweep lists them all and looks names up in those lists; a smaller scope asks for each thing by
itself, so its cost does not grow with the org.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from bot.forge.errors import ForgeError
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.planner.names import Lookup
from bot.forge.gitea.planner.state import TeamAccess
from bot.forge.gitea.values import Team
from bot.forge.records import StoredRecords
from bot.forge.values import Repo, User
from bot.parallel import WORKERS


def repo_lookup(forge: ForgeReader, org: str) -> Lookup[Repo]:
    return Lookup(cache(forge.repo_by_id), cache(lambda name: forge.repo(f"{org}/{name}")))


class Org:
    def __init__(self, forge: ForgeReader, name: str, stored: StoredRecords) -> None:
        self.forge, self.name = forge, name
        logins = {b.forge_id: n for (kind, n), b in stored.bindings.items() if kind == "person"}
        logins |= {record.user_id: record.login for record in stored.accounts}
        self.users = Lookup(
            cache(lambda user_id: forge.user_by_id(user_id, logins.get(user_id, ""))),
            cache(forge.user),
        )
        self.repos = repo_lookup(forge, name)
        self.members = cache(forge.team_members)
        # Empty until `list_everything`.
        self.all_users: list[User] = []
        self.all_repos: list[Repo] = []
        self.all_teams: list[Team] = []
        # By team id. None for a team that has every repo.
        self._team_repos: dict[int, set[int] | None] = {}
        self.knows_teams = False
        # If the teams could not be listed, each repo is asked for its own.
        self.teams_error: ForgeError | None = None

    def list_everything(self, *, with_users: bool = True) -> None:
        """Only a site admin can list the users."""

        # A list can shift between its pages, and leaves out accounts of type bot. So what it lacks
        # is asked for by itself.
        def listed(items: Iterable[Any], key: Callable[[Any], Any], ask: Any) -> Any:
            known = {key(item): item for item in items}
            return lambda wanted: known.get(wanted) or ask(wanted)

        with ThreadPoolExecutor(WORKERS) as pool:
            users = pool.submit(lambda: self.forge.users() if with_users else [])
            repos = pool.submit(self.forge.repos, self.name)
            self._list_teams()
            self.all_users, self.all_repos = users.result(), repos.result()
        self.users = Lookup(
            listed(self.all_users, lambda user: user.id, self.users.by_id),
            listed(self.all_users, lambda user: user.login.lower(), self.users.by_name),
        )
        self.repos = Lookup(
            listed(self.all_repos, lambda repo: repo.id, self.repos.by_id),
            listed(self.all_repos, lambda repo: repo.name.lower(), self.repos.by_name),
        )

    def teams_on(self, repo: Repo) -> list[Team]:
        if not self.knows_teams:
            return self.forge.repo_teams(repo.full_name)
        return [
            team
            for team in self.all_teams
            if (ids := self._team_repos[team.id]) is None or repo.id in ids
        ]

    def teams_by_repo(
        self, access: Callable[[Team], TeamAccess]
    ) -> dict[int, tuple[TeamAccess, ...]]:
        """Makes no request, so it is empty unless the teams were listed."""
        teams = {team.id: access(team) for team in self.all_teams}
        repos = self.all_repos if self.knows_teams else []
        return {repo.id: tuple(teams[team.id] for team in self.teams_on(repo)) for repo in repos}

    def _list_teams(self) -> None:
        try:
            teams = self.forge.teams(self.name)
            for team in teams:
                self.members(team.id)
                ids = None if team.all_repos else self.forge.team_repos(team.id)
                self._team_repos[team.id] = ids
        except ForgeError as error:
            self.teams_error = error
        else:
            self.all_teams, self.knows_teams = teams, True
