"""A request to stop becomes one KeyboardInterrupt, raised where it leaves nothing behind."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_STOP = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def unwinding_on_signals() -> Iterator[ExitStack]:
    """A stack that is unwound whole, whenever and however often the process is asked to stop."""
    with ExitStack() as handlers:
        # Only the outermost block puts the handlers back, since its clean-up comes last.
        if signal.getsignal(signal.SIGTERM) is not _interrupt:
            handlers.enter_context(_handled_by(_interrupt))
        stack = ExitStack()
        try:
            yield stack
        finally:
            with uninterrupted():
                stack.close()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put a request to stop off until the block ends. A signal mask would pass to children."""
    arrived: list[int] = []
    try:
        with _handled_by(lambda number, _: arrived.append(number)):
            yield
    finally:
        if arrived:
            signal.raise_signal(arrived[0])


def _interrupt(*_: object) -> None:
    for number in _STOP:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def _handled_by(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    # Other threads can set no handler, and no signal interrupts them.
    is_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in _STOP if is_main}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
