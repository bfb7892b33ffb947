"""A few requests at a time, with progress for whoever watches."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# More at once makes the forge no faster.
WORKERS = 4

Progress = Callable[[str, int, int], None]
"""Told what is being done, how many of those are done, and how many there are."""


def quietly(what: str, done: int, total: int) -> None:
    """The progress of work that nobody watches."""


def each(
    work: Callable[[T], R], items: Iterable[T], progress: Progress = quietly, what: str = ""
) -> list[R]:
    todo = list(items)
    results: list[R] = []
    pool, context = ThreadPoolExecutor(WORKERS), copy_context()

    def under_callers_locks(item: T) -> R:
        return context.copy().run(work, item)

    try:
        for result in (pool.map if len(todo) > 1 else map)(under_callers_locks, todo):
            results.append(result)
            progress(what, len(results), len(todo))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


class Later(Protocol):
    """Takes work, and gives a function that returns its result or raises its error."""

    def __call__(self, work: Callable[[], R], /) -> Callable[[], R]: ...


def in_background(work: Callable[[], R]) -> Callable[[], R]:
    """For a read that need not wait for others. It runs under the caller's locks and limits."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(copy_context().run, work).result
    finally:
        pool.shutdown(wait=False)


def when_asked(work: Callable[[], R]) -> Callable[[], R]:
    return work
