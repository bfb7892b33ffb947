"""Who is signed in, and which agents they may see. Both are looked up at each request."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, replace
from datetime import timedelta

from bot.clock import now
from bot.context import Bot
from bot.forge.records import is_bound, owners_of
from bot.forge.values import User
from bot.office.leads import DECIDE, decides
from bot.office.operation import Call, Caller, RefusalError
from bot.office.tokens import hashed
from bot.review.people import logins_of, may_sign_in
from bot.store import accounts, bindings, machine_account, sign_ins
from bot.store.current import InForce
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
    def is_owner(self) -> bool:
        return self.call.caller.is_among(owners_of(self.call.in_force.office))

    @property
    def sees_office(self) -> bool:
        """office.yaml, which these people can also read on the forge."""
        return self.sees_all or self.is_owner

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
    if user is None and bot.forge.hides_accounts:
        message = (
            "Your account is private, which hides it from policybot. Set its visibility to "
            "Limited in your settings on the forge, and sign in again."
        )
        raise RefusalError(401, "sign-in-failed", message)
    if user is None:
        raise sign_in_failed()
    if not may_sign_in(bot, user, to_stop=True):
        message = (
            f"The account {user.login} is {bot.forge.wording.barred} on the forge. Sign in with "
            "another, or ask an approver."
        )
        raise RefusalError(403, "stranger", message)
    secret = secrets.token_urlsafe(32)
    with bot.store.begin() as session:
        sign_ins.add(session, hashed(secret), user, now() + LIFETIME)
    return secret


def sign_in_failed() -> RefusalError:
    return RefusalError(
        401, "sign-in-failed", "Signing in did not work, or took too long. Try again."
    )


def sign_out(bot: Bot, secret: str) -> None:
    with bot.store.begin() as session:
        sign_ins.remove(session, hashed(secret))


def viewer_of(bot: Bot, secret: str) -> Viewer | None:
    """On the forge's word. None if it would not let them in, or another account has their id."""
    known = _signed_in(bot, secret)
    return vouched_for(bot, known, secret) if known else None


def vouched_for(bot: Bot, known: User, secret: str = "") -> Viewer | None:
    """Without the cookie's `secret`, the viewer is for reading and not for a page with forms."""
    user = bot.forge.user_by_id(known.id, known.login)
    if not (user and user.created == known.created):
        return None
    # What gives access asks for more: see `confirm_lead`.
    able = may_sign_in(bot, user, to_stop=True)
    return _viewer(bot, secret, user, confirmed=True) if able else None


def viewer_on_record(bot: Bot, secret: str) -> Viewer | None:
    """Without the forge: the account as it signed in, with its role in the policy in force."""
    known = _signed_in(bot, secret)
    return _viewer(bot, secret, known, confirmed=False) if known else None


def _signed_in(bot: Bot, secret: str) -> User | None:
    with bot.store.begin() as session:
        return sign_ins.user_of(session, hashed(secret))


def _viewer(bot: Bot, secret: str, user: User, *, confirmed: bool) -> Viewer:
    in_force, login = bot.in_force(), user.login.lower()
    with bot.store.begin() as session:
        agent = accounts.agent_behind(session, user) or machine_account.is_or_was(session, user)
    known_as = frozenset(() if agent else logins_of(bot, user))
    deciding = frozenset(DECIDE for known in known_as if decides(in_force, known))
    caller = Caller(login, False, _STOPPING | deciding, known_as=known_as)
    if not caller.is_among((*in_force.office.leads, *in_force.office.approvers)):
        # The machine account is not on record until a pass or `trust` has bound it.
        is_person = confirmed and not agent and not bot.identity.holds_token(user)
        agents = _vaults_read_by(bot, in_force, user) if is_person else frozenset()
        reading = _READING if agents else frozenset()
        caller = replace(caller, capabilities=reading | deciding, sees=agents)
    csrf = hmac.new(secret.encode(), b"csrf", hashlib.sha256).hexdigest()
    return Viewer(Call(bot, in_force, caller), csrf, confirmed)


def _vaults_read_by(bot: Bot, in_force: InForce, user: User) -> frozenset[str]:
    """By their agents' slugs."""
    with bot.store.begin() as session:
        own = bindings.of_kind(session, "own")
    ids = {bound.forge_id for bound in own.values() if bound.forge_id}
    found = bot.forge.readable_repos(in_force.office.org, user.login, ids)
    readable = {repo.id: repo for repo in found}
    return frozenset(
        name.removeprefix(VAULT_PREFIX)
        for name, bound in own.items()
        if name.startswith(VAULT_PREFIX)
        and (repo := readable.get(bound.forge_id or 0))
        and is_bound(repo, name, bound)
    )
