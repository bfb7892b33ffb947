"""Bearer tokens: random, stored only as a hash, and shown once.

An agent's token holds nothing of its own. It follows the agent's powers in force, at each call.
"""

import hashlib
import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime

from bot.clock import now, stamp
from bot.errors import AboutAgentError, BotError
from bot.office.leads import DECIDE, decides
from bot.office.operation import Caller, Result
from bot.store import Session, current, ledger, tokens
from bot.store.current import InForce, UnknownAgentError
from bot.store.tokens import Token, revoke_token
from policy_schema.model.layout import ACCOUNT_PREFIX
from policy_schema.model.problems import listing, show

LOGIN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$"
_GIT = "git"
RUN = "run:start"
USER_CAPABILITIES = (
    "policy:read",
    "audit:read",
    "event:subscribe",
    "reconcile:run",
    "agent:suspend",
    "token:admin",
    DECIDE,
    RUN,
)


def for_agent(
    session: Session,
    in_force: InForce,
    agent: str,
    by: str,
    expires: datetime | None = None,
    note: str = "",
    *,
    git_only: bool = False,
) -> tuple[Token, str]:
    if agent not in in_force.policy.agents:
        raise UnknownAgentError(in_force, agent)
    token = Token(agent=agent, created_by=by, expires_at=expires, note=note)
    if git_only:
        token.capabilities = [_GIT]
    minted = _mint(session, token)
    # Read after the write: a suspension meanwhile has missed this token, which would outlive it.
    if not current.load(session).is_active(agent):
        raise AboutAgentError(f"{agent} is not active, so can hold no token")
    return minted


def for_user(
    session: Session,
    in_force: InForce,
    login: str,
    capabilities: Iterable[str],
    by: str,
    expires: datetime | None = None,
    note: str = "",
    agents: Iterable[str] = (),
) -> tuple[Token, str]:
    """`agents` are those that it may run."""
    held, login = sorted(set(capabilities)), login.lower()
    if not re.fullmatch(LOGIN, login):
        raise BotError(f"{show(login)} is no login: use up to 40 letters, digits, '.', '_' and '-'")
    if login == ledger.BOT:
        raise BotError(f"the ledger keeps the name {login} for the bot itself; choose another")
    if unknown := [name for name in held if name not in USER_CAPABILITIES]:
        raise BotError(f"{show(unknown[0])} is not one of {listing(USER_CAPABILITIES, 'or')}")
    if not held:
        raise BotError(f"name at least one of {listing(USER_CAPABILITIES, 'or')}")
    if login.startswith(ACCOUNT_PREFIX) or login in map(str.lower, in_force.office.adopt.values()):
        raise BotError(
            f"{show(login)} is an agent's account; an agent's powers come from its personnel file"
        )
    if DECIDE in held and not decides(in_force, login):
        raise BotError(
            f"{show(login)} is not a lead or an owner in office.yaml, so cannot hold {DECIDE}"
        )
    token = Token(login=login, capabilities=held, created_by=by, expires_at=expires, note=note)
    if named := sorted(set(agents)):
        if RUN not in held:
            raise BotError(f"only a token with {RUN} names agents")
        if strangers := [agent for agent in named if agent not in in_force.policy.agents]:
            raise UnknownAgentError(in_force, strangers[0])
        token.agents = named
    return _mint(session, token)


def find(session: Session, secret: str) -> Token | None:
    token = tokens.with_hash(session, hashed(secret))
    return token if token and state(token) == "live" else None


def is_for_git(token: Token) -> bool:
    """Whether it is good for /git alone, as the one that a run's commands can read is."""
    return bool(token.agent) and _GIT in token.capabilities


def caller_for(token: Token, in_force: InForce) -> Caller:
    if token.agent:
        powers = in_force.powers(token.agent)
        names = frozenset(power.capability for power in powers)
        return Caller(token.agent, True, names, powers, token.expires_at, token_id=token.id)
    login = token.login or ""
    held = frozenset(token.capabilities) - (set() if decides(in_force, login) else {DECIDE})
    return Caller(
        login,
        False,
        held,
        expires=token.expires_at,
        minted=token.created_at,
        token_id=token.id,
        runs=frozenset(token.agents or ()),
    )


def revoke(session: Session, token_id: int, by: str) -> Token | None:
    if token := tokens.get(session, token_id):
        revoke_token(session, token, actor=by)
    return token


def listed(session: Session, *, ended: bool = False) -> Sequence[Token]:
    found = tokens.every(session, revoked=ended)
    return [token for token in found if ended or state(token) == "live"]


def state(token: Token) -> str:
    expired = token.expires_at is not None and token.expires_at <= now()
    return "revoked" if token.revoked_at else "expired" if expired else "live"


def as_json(token: Token) -> Result:
    return {
        "id": token.id,
        "agent": token.agent,
        "user": token.login,
        "capabilities": token.capabilities or None,
        "agents": token.agents,
        "note": token.note,
        "state": state(token),
        "created_by": token.created_by,
        "created_at": stamp(token.created_at),
        "expires_at": stamp(token.expires_at),
    }


def _mint(session: Session, token: Token) -> tuple[Token, str]:
    if len(token.note) > 200 or not token.note.isprintable():
        raise BotError("a note is one line of up to 200 printable characters")
    secret = f"pbt_{secrets.token_urlsafe(32)}"
    token.hash = hashed(secret)
    tokens.add(session, token)
    text = f"token {token.id} for {token.agent or token.login}"
    facts = {"token": token.id, "capabilities": token.capabilities}
    if token.agents:
        text += f", to run {listing(token.agents, most=10)}"
        facts["agents"] = token.agents
    ledger.record(
        session, "token.created", text, agent=token.agent, actor=token.created_by, **facts
    )
    return token, secret


def hashed(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
