"""What must be remembered: the policy in force, what the bot made on the forge, and the ledger.

Each table has a module, which also holds every query on it. The rest of the bot begins a
transaction and hands its session to those functions.
"""

from sqlalchemy.orm import Session

from bot.store.database import Store

__all__ = ["Session", "Store"]
