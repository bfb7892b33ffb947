"""Editing an account and reaching its tokens: the calls in which the forges differ most."""

from typing import TYPE_CHECKING, Any

from bot.forge.gitea.client import versions
from bot.forge.gitea.client.replies import SignInNameReply
from bot.forge.gitea.client.transport import route

if TYPE_CHECKING:
    from bot.forge.gitea.client.reader import ForgeReader


def edit(forge: "ForgeReader", login: str, **fields: Any) -> None:
    """Changes these fields and no other."""
    account = forge.api.get(SignInNameReply, route("users", login))
    forge.http.send("PATCH", route("admin", "users", login), _sign_in_name(account) | fields)


def _sign_in_name(account: SignInNameReply) -> dict[str, Any]:
    """What an edit must say of the name by which LDAP or an OAuth2 provider knows the account."""
    # This tells Forgejo from Gitea. To ask for the version would delay a lock.
    if account.pronouns is not None and account.source_id is not None:
        # It refuses the name without the source, and keeps both if neither is sent.
        return {}
    # Gitea stores the name, and refuses an empty one. A local account's is never used.
    return {"login_name": account.login_name or account.login}


def tokens_of(forge: "ForgeReader", login: str) -> tuple[str, dict[str, Any]]:
    """The path of an account's tokens, and the options that a request to it needs."""
    if versions.has_admin_token_routes(forge.version):
        return route("admin", "users", login, "tokens"), {}
    return route("users", login, "tokens"), {"basic_as": forge.me.login}
