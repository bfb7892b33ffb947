"""Lets a caller cut short the requests that are made for it, however deep down they are made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

HURRY: ContextVar[float | None] = ContextVar("hurry", default=None)
CHECK: ContextVar[Callable[[], None]] = ContextVar("check", default=lambda: None)


@contextmanager
def hurried(seconds: float) -> Iterator[None]:
    """Requests made within give up early, for a caller who must answer or try again soon."""
    before = HURRY.set(seconds)
    try:
        yield
    finally:
        HURRY.reset(before)


@contextmanager
def before_each_request(check: Callable[[], None]) -> Iterator[None]:
    """`check` raises to end the work within, wherever its reading has got to."""
    before = CHECK.set(check)
    try:
        yield
    finally:
        CHECK.reset(before)
