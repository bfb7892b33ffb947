"""The threads that serve calls, in pools that do not lend to each other.

A call may hold its thread for as long as the forge hangs. So each kind of work has its own pool,
and one caller gets only a share of it. Waiting for a thread takes none.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from anyio import CapacityLimiter, to_thread

P = ParamSpec("P")
T = TypeVar("T")

# The event loop holds its tasks only weakly.
_running: set[asyncio.Task[Any]] = set()


class Pool:
    def __init__(self, size: int, share: int) -> None:
        self.size, self.share = size, share
        self._all = CapacityLimiter(size)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def run(self, who: str, work: Callable[P, T], /, *args: P.args, **named: P.kwargs) -> T:
        share = self._shares.setdefault(who, asyncio.Semaphore(self.share))
        async with share:
            return await to_thread.run_sync(lambda: work(*args, **named), limiter=self._all)


class Threads:
    def __init__(self) -> None:
        # Looking up a token or a cookie, which waits for neither the forge nor a writer.
        self.lookups = Pool(8, 1)
        self.stop_lookups = Pool(8, 1)
        self.calls = Pool(40, 4)
        # A large share: while the forge hangs, a stop must not queue behind the ones before it.
        self.stops = Pool(64, 32)
        # Runners' reports. While the forge hangs, leases must still be renewed.
        self.reports = Pool(32, 8)
        # The desk's pages, which lead to its stops, and asking the forge who is looking at them.
        self.pages = Pool(20, 4)
        self.viewers = Pool(20, 4)
        # The other pages, which may wait for the forge themselves.
        self.forge_pages = Pool(20, 4)
        self.sign_ins = Pool(8, 8)


def begun(work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Goes on, and keeps its thread's place in the pool, even if nobody waits for it any more."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    # Or asyncio would log a refusal that nobody has waited for.
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task
