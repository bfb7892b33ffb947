"""Counts the failures of the server's jobs, and logs one that lasts only once a minute."""

import threading
import time

import structlog

from bot import metrics
from bot.errors import BotError
from bot.forge.errors import RateLimitedError
from bot.store.database import DatabaseError, reason

log = structlog.get_logger()

_REPEAT_SECONDS = 60.0


class FailureLog:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._logged: dict[str, float] = {}

    def failed(self, name: str, error: Exception) -> None:
        metrics.FAILURES.labels(name).inc()
        # A rate limit's message holds the seconds left, so it would be news each time.
        if not self.is_news(f"{name} {429 if isinstance(error, RateLimitedError) else error}"):
            return
        if isinstance(error, BotError):
            log.error(str(error), job=name)
        elif isinstance(error, DatabaseError):
            log.error(f"the database failed: {reason(error)}", job=name)
        else:
            log.exception("unexpected failure", job=name)

    def is_news(self, text: str) -> bool:
        moment = time.monotonic()
        with self._lock:
            self._logged = {
                t: at for t, at in self._logged.items() if moment - at < _REPEAT_SECONDS
            }
            known = text in self._logged
            self._logged.setdefault(text, moment)
        return not known
