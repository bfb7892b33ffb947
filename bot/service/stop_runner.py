"""The server's part in a stop: each chore's removals start at once, on a thread of their own.

One that fails is tried again soon, however long it has been failing: the agent still has access.
"""

import threading
import time
from collections.abc import Callable

from bot.connection import Bot
from bot.reconcile.apply import Outcome
from bot.service import stops, sync
from bot.store.tables import Chore

RETRY_SECONDS = 2.0
_MOST_AT_ONCE = 16
_NEVER = float("inf")


class StopRunner:
    def __init__(
        self, bot: Bot, finished: Callable[[Outcome], None], crashed: Callable[[Exception], None]
    ) -> None:
        self._bot, self._finished, self._crashed = bot, finished, crashed
        # When each chore is next tried.
        self._due: dict[int, float] = {}
        self._threads: dict[int, threading.Thread] = {}
        self._failed: set[int] = set()

    @property
    def failing(self) -> bool:
        return bool(self._failed)

    def look(self) -> None:
        chores = sync.chore_ids(self._bot)
        self._threads = {c: thread for c, thread in self._threads.items() if thread.is_alive()}
        for gone in self._due.copy().keys() - chores - self._threads.keys():
            del self._due[gone]
            self._failed.discard(gone)
        # The new ones first, then those that have waited longest.
        for chore in sorted(chores - self._threads.keys(), key=lambda c: (self._due.get(c, 0), -c)):
            if self._due.get(chore, 0) > time.monotonic() or len(self._threads) >= _MOST_AT_ONCE:
                break
            thread = threading.Thread(target=self._run, args=[chore], name="stop", daemon=True)
            thread.start()
            self._threads = {**self._threads, chore: thread}

    def join(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _run(self, chore_id: int) -> None:
        bot, failed = self._bot, True
        try:
            with bot.store.begin() as session:
                chore = session.get(Chore, chore_id)
            outcome = stops.take_away(bot, stops.asked_by(bot, chore)) if chore else Outcome()
            failed = outcome.failed
            self._finished(outcome)
        except Exception as error:
            self._crashed(error)
        self._due[chore_id] = time.monotonic() + RETRY_SECONDS if failed else _NEVER
        (self._failed.add if failed else self._failed.discard)(chore_id)
