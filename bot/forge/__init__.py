"""A forge in the bot's own terms: three protocols, and the values that they take and give.

`__all__` holds released names. Three of them are Gitea's client, which is loaded only for a program
that asks for it: the bot reaches it through `bot.connection` alone.
"""

from importlib import import_module
from typing import Any

from bot.forge.errors import ForgeError
from policy_schema.aliases import MOVED

__all__ = ["Forge", "ForgeError", "ForgeReader", "Transport"]

_DEFINED_IN = {"Forge": "writer", "ForgeReader": "reader", "Transport": "transport"}


def __getattr__(name: str) -> Any:
    old = f"{__name__}.{_DEFINED_IN.get(name, name)}"
    if old not in MOVED:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(old)
    return getattr(module, name) if name in _DEFINED_IN else module
