"""A request to stop becomes one KeyboardInterrupt, raised where it leaves nothing behind."""

import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

_STOP = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def unwinding_on_signals() -> Iterator[ExitStack]:
    """A stack that is unwound whole, whenever and however often the process is asked to stop."""
    with ExitStack() as handlers:
        # Only the outermost block puts the handlers back, since its clean-up comes last.
        if signal.getsignal(signal.SIGTERM) is not _interrupt:
            handlers.enter_context(_handled_by(_interrupt))
        # Closed a second time, since the interrupt may come before `uninterrupted` holds it off.
        stack = handlers.enter_context(ExitStack())
        try:
            yield stack
        finally:
            with uninterrupted():
                stack.close()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put a request to stop off until the block ends."""
    arrived: list[int] = []
    try:
        with noting_signals(arrived):
            yield
    finally:
        if arrived:
            signal.raise_signal(arrived[0])


def noting_signals(arrived: list[int]) -> AbstractContextManager[None]:
    """A request to stop is only added to `arrived`. A signal mask would pass to children."""
    return _handled_by(lambda number, _: arrived.append(number))


def temporary_folder(stack: ExitStack, **options: Any) -> Path:
    """A new folder that goes with the stack, even if a request to stop arrives as it is made."""
    with uninterrupted():
        return Path(stack.enter_context(tempfile.TemporaryDirectory(**options)))


def _interrupt(*_: object) -> None:
    # With SIG_IGN instead, Python prints a traceback for a second signal that is already pending.
    if not isinstance(sys.exception(), KeyboardInterrupt):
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
