"""The transfers in progress: how many there may be, and when one is cut."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from anyio import CancelScope

from bot.gateway.admission import Admission
from bot.office.operation import RefusalError

MOST_AT_ONCE, MOST_OF_ONE_AGENT = 64, 16
WAIT_SECONDS = 30.0
IDLE_SECONDS = 120.0
_LOOK_SECONDS = 0.25

Lost = Callable[[Collection[Admission]], Awaitable[Mapping[Admission, RefusalError]]]


class Transfer:
    def __init__(self, admission: Admission) -> None:
        self.admission, self.scope = admission, CancelScope()
        self.moved = time.monotonic()
        self.refusal: RefusalError | None = None

    async def watching(self, pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for piece in pieces:
            self.moved = time.monotonic()
            yield piece

    def cut(self, refusal: RefusalError) -> None:
        self.refusal = self.refusal or refusal
        self.scope.cancel()


class Transfers:
    def __init__(self, lost: Lost) -> None:
        self._lost = lost
        self._all = asyncio.Semaphore(MOST_AT_ONCE)
        self._shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._open: set[Transfer] = set()
        self._watcher: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def one(self, admission: Admission) -> AsyncIterator[Transfer]:
        """Waits for a place. The block is cut short, and raises, once the admission is lost."""
        transfer = Transfer(admission)
        self._open.add(transfer)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            with transfer.scope:
                async with self._place(admission.agent):
                    yield transfer
        finally:
            self._open.discard(transfer)
        if transfer.refusal and transfer.scope.cancelled_caught:
            raise transfer.refusal

    @asynccontextmanager
    async def _place(self, agent: str) -> AsyncIterator[None]:
        share = self._shares.setdefault(agent, asyncio.Semaphore(MOST_OF_ONE_AGENT))
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(WAIT_SECONDS):
                    await held.enter_async_context(share)
                    await held.enter_async_context(self._all)
            except TimeoutError:
                message = "Too many git transfers are in progress. Try again in 5 s."
                raise RefusalError(429, "rate-limited", message, retry_after=5) from None
            yield

    async def _watch(self) -> None:
        """One look at the database for all of them, however many there are."""
        while self._open:
            await asyncio.sleep(_LOOK_SECONDS)
            watched = list(self._open)
            admissions = {transfer.admission for transfer in watched}
            try:
                lost = await self._lost(admissions) if watched else {}
            except Exception:
                # Whatever the cause, a revocation could no longer be seen.
                message = "The office cannot check your powers just now. Try again shortly."
                lost = dict.fromkeys(admissions, RefusalError(503, "unavailable", message))
            for transfer in watched:
                if refusal := lost.get(transfer.admission):
                    transfer.cut(refusal)
                elif time.monotonic() - transfer.moved > IDLE_SECONDS:
                    message = f"Nothing was sent for {IDLE_SECONDS:g} s. Try again."
                    transfer.cut(RefusalError(408, "timed-out", message))
