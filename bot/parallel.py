"""A few requests at a time, with progress for whoever watches."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import ParamSpec, TypeVar

T = TypeVar("T")
R = TypeVar("R")
P = ParamSpec("P")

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


def started(work: Callable[P, R], /, *args: P.args, **named: P.kwargs) -> Future[R]:
    """For a read that need not wait for others. It runs under the caller's locks and limits."""
    pool, context = ThreadPoolExecutor(1), copy_context()
    try:
        return pool.submit(lambda: context.run(work, *args, **named))
    finally:
        pool.shutdown(wait=False)
