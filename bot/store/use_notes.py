"""Gathers agents' uses of their powers in memory, and writes many in one transaction."""

import threading
import time
from datetime import datetime, timedelta

from bot.clock import now
from bot.store import uses
from bot.store.database import FAILURES, Store
from policy_schema import Power

# A power that has rested this long is written at once. So a kill loses only repeats.
_RESTED = timedelta(minutes=1)
_GATHER_SECONDS = 1.0
_PATIENCE_SECONDS = 0.2

# By agent, power and day: the first and the last time.
_Notes = dict[tuple[str, Power, str], tuple[datetime, datetime]]


def may_be_outdated(last_written: datetime, moment: datetime) -> bool:
    """Whether a server may have held a later use in memory at that moment."""
    return moment - last_written < _RESTED + timedelta(seconds=_GATHER_SECONDS)


def wait_until_written(moment: datetime) -> None:
    """For every server to have written the uses up to that moment."""
    time.sleep(max(0, _GATHER_SECONDS + _PATIENCE_SECONDS - (now() - moment).total_seconds()))


class UseNotes:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._waiting: _Notes = {}
        self._recent: dict[tuple[str, Power], datetime] = {}
        self._timer: threading.Timer | None = None
        self._written_at, self._closed = now(), False

    def note(self, agent: str, *powers: Power) -> None:
        """No call fails for it. What cannot be written stays, and is tried again."""
        at = now()
        with self._lock:
            rested = [
                p for p in powers if self._recent.get((agent, p), at - _RESTED) <= at - _RESTED
            ]
            self._recent |= {(agent, power): at for power in powers}
            self._keep({(agent, power, uses.day_of(at)): (at, at) for power in powers})
            if not rested:
                return self._write_later()
        return self._write()

    def close(self) -> None:
        self._closed = True
        self._write(patience=2)

    def _keep(self, notes: _Notes) -> None:
        for key, times in notes.items():
            both = *times, *self._waiting.get(key, ())
            self._waiting[key] = min(both), max(both)

    def _write_later(self) -> None:
        if self._waiting and not (self._timer or self._closed):
            wait = _GATHER_SECONDS - (now() - self._written_at).total_seconds()
            self._timer = threading.Timer(min(wait, _GATHER_SECONDS), self._write)
            self._timer.daemon = True
            self._timer.start()

    def _write(self, patience: float = _PATIENCE_SECONDS) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            notes, self._waiting, self._timer, self._written_at = self._waiting, {}, None, now()
            rested = self._written_at - _RESTED
            self._recent = {key: at for key, at in self._recent.items() if at > rested}
        if not notes:
            return
        try:
            with self._store.impatient(patience), self._store.begin(exclusive=True) as session:
                for (agent, power, _), times in notes.items():
                    uses.note(session, agent, power, *times)
        except FAILURES:
            with self._lock:
                self._keep(notes)
                self._write_later()
