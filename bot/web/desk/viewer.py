"""Who is signed in, and which agents they may see. Both are looked up at each request."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete

from bot.clock import now
from bot.context import Bot
from bot.forge.records import is_bound
from bot.forge.values import User
from bot.office.leads import may_sign_in
from bot.office.operation import Call, Caller, RefusalError
from bot.office.tokens import DECIDE, hashed
from bot.review.people import is_among
from bot.store import accounts, bindings
from bot.store.current import InForce
from bot.store.sign_ins import SignIn
from policy_schema.model.layout import VAULT_PREFIX

LIFETIME = timedelta(hours=12)
_READING = frozenset({"policy:read", "audit:read"})
_STOPPING = _READING | {"agent:suspend"}


@dataclass(frozen=True)
class Viewer:
    call: Call
    csrf: str
    # Whether the forge has just vouched for them. If not, they can only stop things.
    confirmed: bool

    @property
    def key(self) -> str:
        return self.call.caller.key

    @property
    def sees_all(self) -> bool:
        return self.call.caller.sees is None

    @property
    def is_stranger(self) -> bool:
        return not self.call.caller.capabilities

    def sees(self, agent: str | None) -> bool:
        visible = self.call.caller.sees
        return visible is None or agent in visible

    def can(self, capability: str) -> bool:
        return capability in self.call.caller.capabilities


def sign_in(bot: Bot, user_id: int, login: str = "") -> str:
    """The cookie's value. Only its hash is stored."""
    user = bot.forge.user_by_id(user_id, login)
    if user is None:
        raise sign_in_failed()
    secret = secrets.token_urlsafe(32)
    who = {"user_id": user.id, "login": user.login, "created": user.created}
    with bot.store.begin() as session:
        session.execute(delete(SignIn).where(SignIn.expires_at <= now()))
        session.add(SignIn(hash=hashed(secret), expires_at=now() + LIFETIME, **who))
    return secret


def sign_in_failed() -> RefusalError:
    return RefusalError(
        401, "sign-in-failed", "Signing in did not work, or took too long. Try again."
    )


def sign_out(bot: Bot, secret: str) -> None:
    with bot.store.begin() as session:
        session.execute(delete(SignIn).filter_by(hash=hashed(secret)))


def viewer_of(bot: Bot, secret: str) -> Viewer | None:
    """On the forge's word. None if it would not let them in, or another account has their id."""
    known = _signed_in(bot, secret)
    user = bot.forge.user_by_id(known.id, known.login) if known else None
    if not (known and user and user.created == known.created and may_sign_in(user)):
        return None
    return _viewer(bot, secret, user, confirmed=True)


def viewer_on_record(bot: Bot, secret: str) -> Viewer | None:
    """Without the forge: the account as it signed in, with its role in the policy in force."""
    known = _signed_in(bot, secret)
    return _viewer(bot, secret, known, confirmed=False) if known else None


def _signed_in(bot: Bot, secret: str) -> User | None:
    with bot.store.begin() as session:
        row = session.get(SignIn, hashed(secret))
    if row is None or row.expires_at <= now() or row.login is None:
        return None
    return User(row.user_id, row.login, created=row.created)


def _viewer(bot: Bot, secret: str, user: User, *, confirmed: bool) -> Viewer:
    in_force, login = bot.in_force(), user.login.lower()
    with bot.store.begin() as session:
        agent = accounts.agent_behind(session, user)
    if agent:
        caller = Caller(login, False, frozenset(), sees=frozenset())
    elif is_among(bot, in_force.office.leads, user):
        caller = Caller(login, False, _STOPPING | {DECIDE})
    elif is_among(bot, in_force.office.approvers, user):
        caller = Caller(login, False, _STOPPING)
    else:
        agents = _vaults_read_by(bot, in_force, user) if confirmed else frozenset()
        caller = Caller(login, False, _READING if agents else frozenset(), sees=agents)
    csrf = hmac.new(secret.encode(), b"csrf", hashlib.sha256).hexdigest()
    return Viewer(Call(bot, in_force, caller), csrf, confirmed)


def _vaults_read_by(bot: Bot, in_force: InForce, user: User) -> frozenset[str]:
    """By their agents' slugs."""
    readable = {repo.id: repo for repo in bot.forge.readable_repos(in_force.office.org, user.login)}
    with bot.store.begin() as session:
        own = bindings.of_kind(session, "own")
    return frozenset(
        name.removeprefix(VAULT_PREFIX)
        for name, bound in own.items()
        if name.startswith(VAULT_PREFIX)
        and (repo := readable.get(bound.forge_id or 0))
        and is_bound(repo, name, bound)
    )
