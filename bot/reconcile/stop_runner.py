"""The server's part in a stop: each chore's removals start at once, on a thread of their own.

One that fails is tried again soon, however long it has been failing: the agent still has access.
"""

import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Literal, NamedTuple

from bot.clock import now
from bot.context import Bot
from bot.forge.plans import Outcome
from bot.reconcile import locking, stops
from bot.store import chores, requests

RETRY_SECONDS = 2.0
_MOST_AT_ONCE = 16
_NEVER = float("inf")
# A window that has not been closed this long after its end may be waiting for the database.
_OVERDUE = timedelta(seconds=1)


class _Job(NamedTuple):
    kind: Literal["chore", "window"]
    id: int


class StopRunner:
    def __init__(
        self, bot: Bot, finished: Callable[[Outcome], None], crashed: Callable[[Exception], None]
    ) -> None:
        self._bot, self._finished, self._crashed = bot, finished, crashed
        # When each is next tried.
        self._due: dict[_Job, float] = {}
        self._threads: dict[_Job, threading.Thread] = {}
        self._failed: set[_Job] = set()

    @property
    def failing(self) -> bool:
        return bool(self._failed)

    def look(self) -> None:
        with self._bot.store.begin() as session:
            jobs = {_Job("chore", chore) for chore in chores.ids(session)}
            jobs |= {_Job("window", w.id) for w in requests.due(session, now() - _OVERDUE)}
        self._threads = {job: thread for job, thread in self._threads.items() if thread.is_alive()}
        for gone in self._due.copy().keys() - jobs - self._threads.keys():
            del self._due[gone]
            self._failed.discard(gone)
        # The new ones first, then those that have waited longest.
        for job in sorted(jobs - self._threads.keys(), key=lambda j: (self._due.get(j, 0), -j.id)):
            if self._due.get(job, 0) > time.monotonic() or len(self._threads) >= _MOST_AT_ONCE:
                break
            thread = threading.Thread(target=self._run, args=[job], name="stop", daemon=True)
            thread.start()
            self._threads = {**self._threads, job: thread}

    def join(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _run(self, job: _Job) -> None:
        failed = True
        try:
            outcome = self._take_away(job)
            failed = outcome.failed
            self._finished(outcome)
        except Exception as error:
            self._crashed(error)
        self._due[job] = time.monotonic() + RETRY_SECONDS if failed else _NEVER
        (self._failed.add if failed else self._failed.discard)(job)

    def _take_away(self, job: _Job) -> Outcome:
        bot = self._bot
        with bot.store.begin() as session:
            chore = chores.get(session, job.id) if job.kind == "chore" else None
            window = requests.get(session, job.id) if job.kind == "window" else None
        if window:
            with bot.store.impatient(locking.PATIENCE):
                return stops.follow_now(bot, window)
        return stops.take_away(bot, stops.asked_by(bot, chore)) if chore else Outcome()
