"""What is done to the bytes of a push, and of its answer, on their way."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable

from bot.gateway.protocol import NotUnderstoodError, Push, PushReader

RULING_SECONDS = 5.0
# The report of a push comes within this, unless the forge's hooks say a great deal before it.
_MOST_HEARD = 512 * 1024


async def opening(body: AsyncIterator[bytes]) -> tuple[Push, bytes]:
    """The push's opening lines, and the start of the pack that arrived with them."""
    reader = PushReader()
    async for piece in body:
        if push := reader.feed(piece):
            return push, reader.rest
    raise NotUnderstoodError("it ends before its list of refs does")


async def after(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    if start:
        yield start
    async for piece in rest:
        yield piece


async def judged_throughout(
    pieces: AsyncIterator[bytes], judge: Callable[[], Awaitable[None]]
) -> AsyncIterator[bytes]:
    """Passes the pieces on, and calls `judge` again whenever its last answer has grown old.

    Otherwise a sender could stall until what it was allowed no longer holds. One piece is kept
    back, because behind a proxy that buffers, the forge acts only when the body ends.
    """
    judged_at, held = time.monotonic(), await anext(pieces)
    while held:
        piece = await anext(pieces, b"")
        if time.monotonic() - judged_at > RULING_SECONDS:
            await judge()
            judged_at = time.monotonic()
        yield held
        held = piece


async def copied(pieces: AsyncIterator[bytes], start: bytearray) -> AsyncIterator[bytes]:
    async for piece in pieces:
        start += piece[: _MOST_HEARD - len(start)]
        yield piece
