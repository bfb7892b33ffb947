"""Editing an account and reaching its tokens: the calls in which the forges differ most."""

from typing import TYPE_CHECKING, Any

from bot.forge.transport import route

if TYPE_CHECKING:
    from bot.forge.reader import ForgeReader


def edit(forge: "ForgeReader", login: str, **fields: Any) -> None:
    forge.http.send("PATCH", route("admin", "users", login), {"login_name": login, **fields})


def tokens_of(forge: "ForgeReader", login: str) -> tuple[str, dict[str, Any]]:
    """The path of an account's tokens, and the options that a request to it needs."""
    return route("users", login, "tokens"), {"basic_as": forge.me.login}
