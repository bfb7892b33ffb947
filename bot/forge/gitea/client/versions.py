"""Which releases of Forgejo let an admin's token make and delete other accounts' tokens.

Up to 11.0.3 and 12.0.1 the token could stand in for a password at `/users/{name}/tokens`. Later
releases want the real password there, and 16 has routes under `/admin` for the job.
"""

import re

from bot.forge.gitea.client.wire import flavour_of

_OLDEST = (11, 0, 0)
_ADMIN_ROUTES = (16, 0, 0)
_TOKEN_AS_PASSWORD = ((_OLDEST, (11, 0, 3)), ((12, 0, 0), (12, 0, 1)))


def has_admin_token_routes(version: str) -> bool:
    return flavour_of(version) == "forgejo" and _release(version) >= _ADMIN_ROUTES


def unsupported(version: str, *, makes_tokens: bool = True) -> str | None:
    """Why the bot cannot work on this version, if that is known."""
    if flavour_of(version) != "forgejo" or has_admin_token_routes(version):
        return None
    release = _release(version)
    if any(first <= release <= last for first, last in _TOKEN_AS_PASSWORD):
        return None
    if release < _OLDEST:
        return f"Forgejo {version} is too old for policybot"
    if not makes_tokens:
        return None
    return (
        f"Forgejo {version} is not supported: it makes and deletes an agent's tokens only for "
        "someone who gives a password"
    )


def _release(version: str) -> tuple[int, ...]:
    """A build without a number is taken to be recent."""
    found = re.match(r"v?(\d+)\.(\d+)\.(\d+)", version)
    return tuple(map(int, found.groups())) if found else _ADMIN_ROUTES
