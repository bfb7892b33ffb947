"""`Identity` on Gitea without a site admin: all agents are one machine account."""

from collections.abc import Callable, Iterable

from bot.errors import BotError
from bot.forge.gitea.client.collaboration import GiteaCollaboration
from bot.forge.gitea.client.writer import Forge
from bot.forge.gitea.git_remote import git_remote
from bot.forge.records import AccountRecord
from bot.forge.values import Checks, GitRemote, Repo, User
from bot.store import Store
from policy_schema import Office, Policy

VARIABLE = "POLICYBOT_AGENTS_TOKEN"
_NEEDS_ADMIN = f"with {VARIABLE} set, policybot makes and changes no account"


class SharedIdentity:
    is_shared = True

    def __init__(self, forge: Forge, store: Store, token: Callable[[], str]) -> None:
        """`token` is the machine account's."""
        self._forge, self._store, self._token = forge, store, token

    def as_machine(self) -> Forge:
        """A new client each time, since one remembers who it is and the token can be replaced."""
        return Forge(self._forge.http.with_token(self._token, VARIABLE))

    def account_of(self, office: Office, agent: str) -> User | None:
        user = self.as_machine().me
        return None if user.admin else user

    def create(self, agent: str, login: str) -> None:
        raise BotError(_NEEDS_ADMIN)

    def find(self, record: AccountRecord) -> User | None:
        return None

    def find_by_marks(self, org: str, agent: str) -> AccountRecord | None:
        return None

    def find_unrecorded(
        self, policy: Policy, repos: list[Repo]
    ) -> list[tuple[User, AccountRecord]]:
        return []

    def lock(self, user: User) -> None:
        raise BotError(_NEEDS_ADMIN)

    def create_token(self, user: User, name: str, scopes: Iterable[str]) -> str:
        raise BotError(_NEEDS_ADMIN)

    def delete_tokens(self, user: User, chosen: Callable[[str], bool]) -> None:
        raise BotError(_NEEDS_ADMIN)

    def acting_as(self, login: str) -> GiteaCollaboration:
        return GiteaCollaboration(self.as_machine())

    def git_remote(self, user: User, repo_id: int) -> GitRemote | None:
        return git_remote(self._forge.http, self._token(), VARIABLE, repo_id)

    def check_sign_in(self, org: str) -> Checks:
        return iter(())

    def run_trials(self) -> Checks:
        return iter(())
