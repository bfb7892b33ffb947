"""What one server may cost in time and size, and the fault that names what it did instead."""

import time

# Under the minute after which MCP clients commonly give up, so that the agent reads our error.
CALL_SECONDS, LONGEST_CALL_SECONDS = 55, 600
START_SECONDS = 30
MESSAGE_BYTES = 4 * 2**20
# The blocks of one result, and a server's tools.
MOST_ITEMS = 1000
MOST_VALUES = 100_000
MOST_PAGES = 100
_SECONDS, _LINES, _BYTES = 10, 20_000, 128 * 2**20


class ServerError(Exception):
    """Words of ours that follow a server's name. They quote neither the server nor its entry."""


class AnswerError(ServerError):
    """One answer is of no use, and the connection is none the worse for it."""


def too_large() -> AnswerError:
    return AnswerError(f"sent an answer of more than {MESSAGE_BYTES >> 20} MiB")


def unreadable() -> AnswerError:
    return AnswerError("sent an answer that is not valid MCP")


class Meter:
    """Everything that a server sends is parsed on the event loop, so its rate has a limit."""

    def __init__(self) -> None:
        self._until, self._lines, self._bytes = 0.0, 0, 0

    def count(self, size: int, lines: int) -> None:
        if time.monotonic() > self._until:
            self._until, self._lines, self._bytes = time.monotonic() + _SECONDS, 0, 0
        self._lines += lines
        self._bytes += size
        if self._lines > _LINES or self._bytes > _BYTES:
            most = f"{_LINES:,} lines" if self._lines > _LINES else f"{_BYTES >> 20} MiB"
            raise ServerError(f"flooded the office with more than {most} in {_SECONDS} s")
