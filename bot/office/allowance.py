"""How many calls each holder may make in a minute, in this process."""

import math
import time

import limits

from bot.office.operation import too_many


class Allowance:
    def __init__(self, per_minute: int) -> None:
        self._limit = limits.RateLimitItemPerMinute(per_minute)
        self._limiter = limits.strategies.FixedWindowRateLimiter(limits.storage.MemoryStorage())

    def spend(self, holder: str, cost: int = 1) -> None:
        if not self._limiter.hit(self._limit, holder, cost=cost):
            reset = self._limiter.get_window_stats(self._limit, holder).reset_time
            raise too_many("Too many calls.", max(1, math.ceil(reset - time.time())))
