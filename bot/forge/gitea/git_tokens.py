"""The tokens with which the gateway acts as agents' own accounts: git knows no Sudo.

Each process makes its own and keeps them in memory alone. A token's name says when it is to go, and
is signed with the database's salt, so that any process can tell it from one that others made.
"""

import hmac
import secrets
import threading
from collections import defaultdict

from bot.clock import now
from bot.forge.errors import ForgeError
from bot.forge.gitea.client.writer import Forge
from bot.forge.gitea.git_remote import git_remote
from bot.forge.values import GitRemote, User
from bot.store import Store, steps
from bot.store.current import NotTrustedError

_PREFIX = "policybot-git-"
# One is used for this long, and is left alone for twice as long.
_USED_SECONDS = 3600


def is_live(name: str, user: User, salt: str) -> bool:
    """Whether this office made the token, and may still be using it."""
    signed = name.rpartition("-")[0]
    if name != _with_signature(signed, user, salt):
        return False
    return now().timestamp() < int(signed.removeprefix(_PREFIX).partition("-")[0])


def _with_signature(text: str, user: User, salt: str) -> str:
    signature = hmac.digest(salt.encode(), f"{user.id} {text}".encode(errors="replace"), "sha256")
    return f"{text}-{signature.hex()[:16]}"


class GitTokens:
    def __init__(self, forge: Forge, store: Store) -> None:
        self._forge, self._store = forge, store
        # By the account's id and creation time: its token, and when that was made.
        self._held: dict[tuple[int, int | None], tuple[str, float]] = {}
        self._turns: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)

    def remote(self, user: User, repo_id: int) -> GitRemote | None:
        http, name = self._forge.http, f"the account {user.login}"
        token = self._token(user)
        try:
            return git_remote(http, token, name, repo_id)
        except ForgeError as error:
            if error.status != 401:
                raise
        # A suspension has deleted it, or a restore of the forge has lost it.
        return git_remote(http, self._token(user, dead=token), name, repo_id)

    def _token(self, user: User, dead: str = "") -> str:
        with self._turns[user.id]:
            token, made = self._held.get((user.id, user.created), (dead, 0.0))
            if token == dead or not 0 <= now().timestamp() - made < _USED_SECONDS:
                token = self._make(user)
                self._held[user.id, user.created] = token, now().timestamp()
            return token

    def _make(self, user: User) -> str:
        with self._store.begin() as session:
            policy_repo = steps.policy_repo(session)
        if policy_repo is None:
            raise NotTrustedError
        for old in self._forge.tokens(user.login):
            if old.name.startswith(_PREFIX) and not is_live(old.name, user, policy_repo.salt):
                self._forge.delete_token(user.login, old.id)
        until = int(now().timestamp()) + 2 * _USED_SECONDS
        name = _with_signature(f"{_PREFIX}{until}-{secrets.token_hex(4)}", user, policy_repo.salt)
        return self._forge.create_token(user.login, name, ["write:repository"])
