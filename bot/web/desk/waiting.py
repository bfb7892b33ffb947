"""Keeps a browser from waiting on a forge that hangs.

Each of the desk's requests to the forge gives up early, which also frees its thread. Work that
is late all the same is answered for without it, and what has not begun by then never does.
"""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

from bot.forge.patience import before_each_request
from bot.office.operation import RefusalError
from bot.office.threads import Pool, begun

T = TypeVar("T")

# For one request to the forge.
REQUEST_SECONDS = 4.0
# For all the requests of a page, to a forge that is only slow.
LONGEST_SECONDS = 8.0


class Errand(Generic[T]):
    """Work on a pool's thread, which can be called off for as long as it waits for one."""

    def __init__(self, pool: Pool, who: str, work: Callable[[], T]) -> None:
        self._started = self._asked_forge = self._called_off = False

        def run() -> T:
            self._started = True
            if self._called_off:
                raise forge_is_silent()
            with before_each_request(self._note_request):
                return work()

        self.task = begun(pool.run(who, run))

    def call_off(self) -> bool:
        """False if it has started, and so goes on."""
        self._called_off = True
        return not self._started

    async def result(self) -> T:
        """A long search of the database is waited for. It is no fault of the forge's."""
        while True:
            await asyncio.wait([self.task], timeout=LONGEST_SECONDS)
            if self.task.done():
                return self.task.result()
            if self.call_off() or self._asked_forge:
                raise forge_is_silent()

    def _note_request(self) -> None:
        self._asked_forge = True


def forge_is_silent() -> RefusalError:
    return RefusalError(502, "forge-failed", "The forge failed to answer. Try again shortly.")
