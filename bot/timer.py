"""When a repeated job is due."""

import time


class Timer:
    """Due at once, then every `period` seconds; after failures sooner, backing off."""

    def __init__(self, period: float, longest_retry: float = float("inf")) -> None:
        self._period, self._next, self._retry = period, 0.0, 1.0
        self._longest_retry = min(period, longest_retry)
        # Since the last success.
        self.failures = 0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def succeeded(self) -> None:
        self._next, self._retry = time.monotonic() + self._period, 1.0
        self.failures = 0

    def failed(self) -> None:
        self._next = time.monotonic() + min(self._retry, self._longest_retry)
        self._retry = min(2 * self._retry, self._longest_retry)
        self.failures += 1

    def retry_now(self) -> None:
        if self.failures:
            self._next, self._retry = 0.0, 1.0
