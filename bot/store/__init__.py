"""What must be remembered: the policy in force, what the bot made on the forge, and the ledger."""

from bot.store.database import Store

__all__ = ["Store"]
