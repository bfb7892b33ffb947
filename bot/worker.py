"""The server's background work, on threads of its own so that no job waits for a sweep.

A delivery only leaves a note of what to look at. The timer makes up for a lost delivery, and a
failed job is retried sooner. The notes are in memory and die with their replica, so the others
look at everything when one of them has gone.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial, reduce
from operator import or_
from pathlib import Path

import structlog

from bot import metrics
from bot.context import Bot
from bot.failure_log import FailureLog
from bot.forge.errors import RateLimitedError
from bot.forge.plans import Finding, Outcome
from bot.forge.values import Hint
from bot.forge.wanted import Scope
from bot.notify.notifier import Notifier
from bot.reconcile import passes
from bot.reconcile.stop_runner import RETRY_SECONDS, StopRunner
from bot.reviewing import ReviewQueue
from bot.store import chores, deliveries, reviews
from bot.store.database import FAILURES
from bot.timer import Timer
from bot.trust import judging

log = structlog.get_logger()

# How soon a chore that another process left is noticed.
_POLL_SECONDS = 1.0
# The same for a stop, and for a window's end.
_STOP_POLL_SECONDS = 0.2
_DATABASE_GONE = (
    "the database was deleted or replaced; stop this server, restore the database or run "
    "`policybot trust`, and start it again"
)


def _inode(file: Path | None) -> int | None:
    try:
        return file.stat().st_ino if file else None
    except OSError:
        return None


def _count(outcome: Outcome) -> None:
    for action in outcome.done:
        log.info("applied", action=action.text)
        metrics.ACTIONS.labels(action.kind).inc()


class Worker:
    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self._lock = threading.Lock()
        self._reviews = ReviewQueue(bot)
        # The commits that main is said to have moved to. "" if that is not known.
        self._heard_of: set[str] = set()
        self._merged: set[int] = set()
        self._deliveries: set[str] = set()
        self._stopping = False
        self._database = _inode(bot.store.file)
        self._review_wake, self._apply_wake = threading.Event(), threading.Event()
        self._review_timer = Timer(bot.settings.sweep_seconds)
        self._sweep_timer = Timer(bot.settings.sweep_seconds)
        self._step = 0
        self._chores_tried: set[int] = set()
        self._reported: set[Finding] = set()
        self._replicas: frozenset[int] = frozenset()
        self._sweep_asked = threading.Event()
        self._trust_wake, self._stop_wake = threading.Event(), threading.Event()
        # Main may hold a revocation, so it is not left unread for long.
        sweep_seconds = bot.settings.sweep_seconds
        look_seconds = min(bot.forge.main_poll_seconds or sweep_seconds, sweep_seconds)
        self._trust_timer = Timer(look_seconds, RETRY_SECONDS)
        self._log = FailureLog()
        self._stops = StopRunner(bot, self._stopped, partial(self._log.failed, "stop"))
        self._notifier = Notifier(bot.settings, bot.store, partial(self._log.failed, "notify"))
        self._threads = [
            threading.Thread(target=self._loop, args=job, name=job[0], daemon=True)
            for job in (
                ("trust", self._trust, self._trust_wake, self._trust_timer),
                ("review", self._review, self._review_wake, self._review_timer),
                ("stop", self._stops.look, self._stop_wake, Timer(1), _STOP_POLL_SECONDS),
                (
                    "clock",
                    lambda: passes.keep_time(bot),
                    threading.Event(),
                    Timer(1),
                    _STOP_POLL_SECONDS,
                ),
                ("notify", self._notifier.look, threading.Event(), Timer(1)),
                ("replicas", self._watch_replicas, threading.Event(), Timer(1)),
                ("reconcile", self._reconcile, self._apply_wake, self._sweep_timer),
            )
        ]

    def start(self) -> None:
        # First, so that a new address hears of what the other jobs find as they start. The job
        # itself reports a failure.
        with suppress(*FAILURES), self.bot.store.impatient(_POLL_SECONDS):
            self._notifier.look()
        for thread in self._threads:
            thread.start()

    def stop(self, patience: float = 5) -> None:
        """Work that outlasts `patience` is cut off, which is as safe as any crash."""
        self._stopping = True
        self._notifier.stop()
        self._trust_wake.set()
        self._review_wake.set()
        self._apply_wake.set()
        for thread in self._threads:
            thread.join(patience)
        self._stops.join(patience)

    @property
    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    @property
    def failures(self) -> dict[str, int]:
        """How often each job has failed since it last succeeded, unless it waits for a limit."""
        return {job: 0 if timer.limited else timer.failures for job, timer in self._timers.items()}

    @property
    def is_rate_limited(self) -> bool:
        return bool(self._reviews.put_off) or any(t.limited for t in self._timers.values())

    @property
    def _timers(self) -> dict[str, Timer]:
        return {
            "trust": self._trust_timer,
            "review": self._review_timer,
            "reconcile": self._sweep_timer,
        }

    @property
    def stop_is_failing(self) -> bool:
        return self._stops.failing

    def delivered(self, result: str) -> None:
        metrics.DELIVERIES.labels(result).inc()
        with self._lock:
            self._deliveries.add(result)

    def hint(self, hint: Hint) -> None:
        if hint.main is not None or hint.everywhere:
            self._main_moved(hint.main or "", hint.merged)
            self._trust_wake.set()
        if hint.everywhere:
            self._reviews.look_at_all()
        elif hint.pull:
            self._reviews.look_at(hint.pull)
        self._review_wake.set()

    def _main_moved(self, commit: str, merged: int | None = None) -> None:
        with self._lock:
            self._merged.update(filter(None, [merged]))
            self._heard_of = {commit} if self._heard_of <= {commit} else {""}

    def _loop(
        self,
        name: str,
        job: Callable[[], None],
        wake: threading.Event,
        timer: Timer,
        poll: float = _POLL_SECONDS,
    ) -> None:
        while not self._stopping:
            wake.clear()
            if _inode(self.bot.store.file) != self._database:
                # Open connections would go on with the old file, blind to a `suspend` in the new.
                log.error(_DATABASE_GONE, job=name)
                return
            try:
                job()
            except RateLimitedError as error:
                self._log.failed(name, error)
                timer.failed(error.retry_after)
            except Exception as error:
                self._log.failed(name, error)
                timer.failed()
                if name in ("review", "reconcile"):
                    # These back off. If the forge is away, the trust job finds out when it is back.
                    self._main_moved("")
            wake.wait(poll)

    def _stopped(self, outcome: Outcome) -> None:
        _count(outcome)
        if outcome.failed:
            metrics.FAILURES.labels("stop").inc()
        for finding in outcome.findings:
            if self._log.is_news(finding.text):
                log.warning(finding.text, kind=finding.kind, job="stop")

    def _watch_replicas(self) -> None:
        """After a restart of the database every replica counts as gone, this one included."""
        before, self._replicas = self._replicas, self.bot.store.roll_call()
        if before - self._replicas:
            log.info("a replica left or reconnected; looking at everything")
            self.hint(Hint(everywhere=True))
            self._sweep_asked.set()
            self._apply_wake.set()

    def _trust(self) -> None:
        """Has its own thread, so that a merged revocation does not queue behind them."""
        with self._lock:
            heard_of, self._heard_of = self._heard_of, set()
            merged, self._merged = self._merged, set()
        due = self._trust_timer.due or self._trust_timer.failures
        if not heard_of and not self._trust_timer.due:
            return
        in_force = judging.advance(self.bot, () if due else heard_of)
        self._stop_wake.set()
        if self._trust_timer.failures:
            self._review_timer.retry_now()
            self._sweep_timer.retry_now()
        if due:
            self._trust_timer.succeeded()
        self._apply_wake.set()
        with self.bot.store.begin() as session:
            # One that was marked as merged after its commit had been judged.
            self._reviews.look_at(*merged.intersection(reviews.open_heads(session)))
        if in_force.step != self._step:
            self._step = in_force.step
            self._policy_moved()

    def _policy_moved(self, written: Scope | None = None) -> None:
        self._reviews.policy_moved(written)
        self._review_wake.set()

    def _review(self) -> None:
        with self._lock:
            results, self._deliveries = self._deliveries, set()
        for result in results:
            with self.bot.store.begin() as session:
                deliveries.note(session, result)
        if due := self._review_timer.due:
            self._reviews.look_at_all()
        if not self._reviews.has_work:
            return
        with metrics.JOB_SECONDS.labels("review").time():
            for verdict in self._reviews.run():
                metrics.REVIEWS.labels(verdict.state).inc()
        if due:
            self._review_timer.succeeded()

    def _reconcile(self) -> None:
        with self.bot.store.begin() as session:
            due = {chore.id: chore.part for chore in chores.every(session)}
        sweep = self._sweep_timer.due
        if self._sweep_asked.is_set():
            self._sweep_asked.clear()
            sweep = True
        fresh, self._chores_tried = due.keys() - self._chores_tried, set(due)
        if not fresh and not sweep:
            return
        with metrics.JOB_SECONDS.labels("sweep" if sweep else "apply").time():
            outcome = passes.reconcile(self.bot, sweep=sweep)
        if fresh or outcome.done:
            # Whoever left a chore may have changed what open pull requests would do.
            self._policy_moved(reduce(or_, (due[chore] for chore in fresh), outcome.written))
        _count(outcome)
        for kind in ("failed", "withheld", "notice") * sweep:
            metrics.FINDINGS.labels(kind).set(sum(f.kind == kind for f in outcome.findings))
        for finding in outcome.findings:
            if finding.kind == "failed" or finding not in self._reported:
                log.warning(finding.text, kind=finding.kind)
        self._reported = set(outcome.findings) | (set() if sweep else self._reported)
        if outcome.failed:
            metrics.FAILURES.labels("reconcile").inc()
            self._sweep_timer.failed()
        elif sweep:
            metrics.LAST_SWEEP.set_to_current_time()
            self._sweep_timer.succeeded()
