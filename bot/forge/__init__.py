"""The forge in the bot's own terms. `ForgeReader` can only look; `Forge` can also write."""

from bot.forge.reader import ForgeReader
from bot.forge.transport import ForgeError, Transport
from bot.forge.writer import Forge

__all__ = ["Forge", "ForgeError", "ForgeReader", "Transport"]
