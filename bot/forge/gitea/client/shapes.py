"""Turns a reply that lacks what the client reads from it into a `ForgeError`.

It is done once, for every public method of a client class, so a new method cannot forget it.
"""

from collections.abc import Callable
from functools import cached_property, wraps
from inspect import isfunction
from typing import Any, TypeVar

from bot.forge.gitea.client.transport import StrangeReplyError

Client = TypeVar("Client", bound=type)


def checking_shapes(client: Client) -> Client:
    for name, member in list(vars(client).items()):
        if isinstance(member, cached_property):
            member.func = _checked(member.func)
        elif isfunction(member) and not name.startswith("_"):
            setattr(client, name, _checked(member))
    return client


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def checked(self: Any, *args: Any, **options: Any) -> Any:
        try:
            return method(self, *args, **options)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise StrangeReplyError(self.http.url, f"the call `{method.__name__}`") from error

    return checked
