"""Who is signed in, and which agents they may see. Both are looked up at each request."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import delete, select

from bot.connection import Bot
from bot.forge.types import User
from bot.office.operation import Call, Caller
from bot.office.tokens import DECIDE, hashed
from bot.review.examine import is_among
from bot.store import tables
from bot.store.in_force import InForce
from bot.store.tables import Account, Binding, SignIn
from policy_schema.layout import VAULT_PREFIX

LIFETIME = timedelta(hours=12)
_READING = frozenset({"policy:read", "audit:read"})


@dataclass(frozen=True)
class Viewer:
    call: Call
    csrf: str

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


def sign_in(bot: Bot, user_id: int) -> str:
    """The cookie's value. Only its hash is stored."""
    secret = secrets.token_urlsafe(32)
    with bot.store.begin() as session:
        session.execute(delete(SignIn).where(SignIn.expires_at <= tables.now()))
        session.add(
            SignIn(hash=hashed(secret), user_id=user_id, expires_at=tables.now() + LIFETIME)
        )
    return secret


def sign_out(bot: Bot, secret: str) -> None:
    with bot.store.begin() as session:
        session.execute(delete(SignIn).filter_by(hash=hashed(secret)))


def viewer_of(bot: Bot, secret: str) -> Viewer | None:
    with bot.store.begin() as session:
        row = session.get(SignIn, hashed(secret))
    user = bot.forge.user_by_id(row.user_id) if row and row.expires_at > tables.now() else None
    if user is None or user.locked:
        return None
    now = bot.in_force()
    csrf = hmac.new(secret.encode(), b"csrf", hashlib.sha256).hexdigest()
    return Viewer(Call(bot, now, _caller(bot, now, user)), csrf)


def _caller(bot: Bot, now: InForce, user: User) -> Caller:
    login = user.login.lower()
    with bot.store.begin() as session:
        is_agent = session.scalar(select(Account.agent).filter_by(user_id=user.id))
        own = select(Binding.name, Binding.forge_id).filter_by(kind="own")
        vaults = session.execute(own.where(Binding.name.startswith(VAULT_PREFIX))).all()
    if is_agent:
        return Caller(login, False, frozenset(), sees=frozenset())
    lead = is_among(bot, now.office.leads, user)
    if lead or is_among(bot, now.office.approvers, user):
        return Caller(login, False, _READING | {"agent:suspend"} | ({DECIDE} if lead else set()))
    readable = bot.forge.readable(now.office.org, user.login)
    agents = frozenset(
        name.removeprefix(VAULT_PREFIX) for name, repo_id in vaults if repo_id in readable
    )
    return Caller(login, False, _READING if agents else frozenset(), sees=agents)
