"""Keeps a run's lease: a thread reports twice a second, and learns when the agent must stop.

Time is counted from when a report was sent, and on this machine's own clock. So an agent whose
office is away stops before the office can let another runner start it.
"""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from bot.errors import BotError
from bot.masking import shortened
from bot.run_messages import (
    CALLS_IN_A_REPORT,
    LONGEST_NAME,
    Renewal,
    RunReport,
    StartedRun,
    ToolCall,
)
from bot.runs.office import OfficeAwayError, RunOffice
from bot.signals import noting_signals

_REPORT_SECONDS = 0.5
# The share of the lease that is kept for stopping the agent.
_FOR_STOPPING = 1 / 3
# The last report is tried again while the lease lasts, and for at least this long.
_LAST_REPORT_SECONDS = 10.0


def _clock() -> float:
    """Unlike `time.monotonic` it goes on while the machine sleeps, as the lease does."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Lease:
    def __init__(self, office: RunOffice, run: StartedRun, warn: Callable[[str], None]) -> None:
        self._office, self._run, self._warn = office, run, warn
        self.cost: float | None = None
        self.closing = ""
        # A guess until the first renewal: the start's answer may have been long on its way.
        self._ends = _clock() + run.lease_seconds
        self._unsent: dict[int, ToolCall] = {}
        self._sent_closing = ""
        self._stop: str | None = None
        self._away = "it gave no answer"
        self._lock, self._over = threading.Lock(), threading.Event()
        self._threads: list[threading.Thread] = []
        self._begin(self._keep)

    @property
    def seconds_left(self) -> float:
        return self._ends - _clock()

    @property
    def reason_to_stop(self) -> str | None:
        if self.seconds_left < self._run.lease_seconds * _FOR_STOPPING:
            self._stop = self._stop or f"its runner lost the office ({self._away})"
        return self._stop

    def note(self, call: ToolCall) -> None:
        with self._lock:
            self._unsent[call.number] = call

    def confirm(self) -> None:
        """Before the agent starts. Returns only once the office has said that it still may."""
        while not self._try() and not self.reason_to_stop:
            time.sleep(_REPORT_SECONDS)
        if reason := self.reason_to_stop:
            raise BotError(f"the run did not start: {reason}")

    def give_up(self, reason: str) -> None:
        """Has the run's tokens taken, while the client still winds down."""
        stop = {"stop": shortened(reason, LONGEST_NAME)}
        self._begin(partial(self._try, **stop))

    def end(self, outcome: str) -> str | None:
        """Returns the outcome on record, or None if the office could not be told.

        Ctrl-C only shortens the wait for an office that is away: without this report the run
        would be lost.
        """
        interrupts: list[int] = []
        with noting_signals(interrupts):
            return self._report_end(outcome, interrupts)

    def _report_end(self, outcome: str, interrupts: Sequence[int]) -> str | None:
        self._over.set()
        soonest, warned = _clock() + _LAST_REPORT_SECONDS, False
        for thread in self._threads:
            thread.join(max(0, soonest - _clock()))
        while True:
            try:
                while len(self._unsent) > CALLS_IN_A_REPORT:
                    self._report()
                return self._report(outcome=outcome).outcome
            except BotError as error:
                latest = soonest if interrupts else max(soonest, self._ends)
                if not isinstance(error, OfficeAwayError) or _clock() > latest:
                    self._warn(f"the run's end is not on record, and its lease will end: {error}")
                    return None
                if not warned and (warned := _clock() > soonest):
                    self._warn(f"{error}; trying for {self.seconds_left:.0f} s more")
            time.sleep(_REPORT_SECONDS)

    def _begin(self, work: Callable[[], object]) -> None:
        self._threads.append(thread := threading.Thread(target=work, daemon=True))
        thread.start()

    def _keep(self) -> None:
        while not self._over.wait(_REPORT_SECONDS):
            self._try()

    def _try(self, **more: Any) -> Renewal | None:
        try:
            return self._report(**more)
        except BotError:
            return None

    def _report(self, **more: Any) -> Renewal:
        with self._lock:
            calls = list(islice(self._unsent.values(), CALLS_IN_A_REPORT))
        closing, sent = self.closing, _clock()
        news = {"closing": closing} if closing != self._sent_closing else {}
        report = RunReport(lease=self._run.lease, calls=calls, cost_usd=self.cost, **news, **more)
        try:
            renewal = self._office.report(self._run.id, report)
        except OfficeAwayError as error:
            self._away = str(error)
            raise
        except BotError as error:
            self._stop = self._stop or str(error)
            raise
        with self._lock:
            for call in calls:
                if self._unsent.get(call.number) is call:
                    del self._unsent[call.number]
        self._stop, self._sent_closing = self._stop or renewal.stop, closing
        self._ends = sent + renewal.seconds_left
        for warning in renewal.warnings:
            self._warn(warning)
        return renewal
