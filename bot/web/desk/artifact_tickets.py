"""The part of an address that lets a browser fetch one artifact's files without a cookie.

A sandboxed page has no origin, so its requests carry no SameSite cookie. A ticket stands in for
it. It is signed with the webhook secret, which all replicas share, over the artifact's id and the
sign-in's hash. So nothing is stored, and it ends with the sign-in.
"""

import hmac
import re
from datetime import timedelta

from bot.clock import now
from bot.context import Bot
from bot.forge.values import User
from bot.office.tokens import hashed
from bot.store import sign_ins

LIFETIME = timedelta(minutes=15)
_TICKET = re.compile(r"([0-9]{1,18})-([0-9]{1,12})-([0-9a-f]{32})")


def issue(bot: Bot, cookie: str, artifact_id: int) -> str:
    sign_in, ends = hashed(cookie), int((now() + LIFETIME).timestamp())
    with bot.store.begin() as session:
        user = sign_ins.user_of(session, sign_in)
    return f"{user.id if user else 0}-{ends}-{_signature(bot, sign_in, artifact_id, ends)}"


def holder(bot: Bot, ticket: str, artifact_id: int) -> User | None:
    """Who it was issued to, while it is good."""
    parts = _TICKET.fullmatch(ticket)
    if parts is None or (ends := int(parts[2])) <= now().timestamp():
        return None
    with bot.store.begin() as session:
        for sign_in in sign_ins.hashes_of(session, int(parts[1])):
            if hmac.compare_digest(parts[3], _signature(bot, sign_in, artifact_id, ends)):
                return sign_ins.user_of(session, sign_in)
    return None


def _signature(bot: Bot, sign_in: str, artifact_id: int, ends: int) -> str:
    # A key of its own, so that no ticket helps to sign a webhook.
    key = hmac.digest(bot.settings.secret.encode(), b"artifact tickets", "sha256")
    return hmac.digest(key, f"{sign_in} {artifact_id} {ends}".encode(), "sha256")[:16].hex()
