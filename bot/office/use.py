"""Notes when a power was last used, to within a minute, without a write for every use."""

import time
from contextlib import suppress

from bot.store import Store, uses
from bot.store.database import FAILURES
from policy_schema import Power

_SECONDS = 60.0


class Uses:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._due: dict[tuple[str, Power], float] = {}

    def note(self, agent: str, power: Power) -> None:
        """Nothing waits or fails for it. After a failure the next use tries again."""
        if time.monotonic() >= self._due.get((agent, power), 0):
            with suppress(*FAILURES), self._store.impatient(0.2):
                with self._store.begin() as session:
                    uses.note(session, agent, power)
                self._due[agent, power] = time.monotonic() + _SECONDS
