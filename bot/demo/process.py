"""Child servers that do not outlive their parent.

A child gets a process group of its own, so that Ctrl-C reaches only the parent, which then stops
its children in order. A small guard in that group waits on a pipe from the parent and ends the
group if the parent dies without the chance to do so. Gitea runs git in other groups, so
stopping also waits for the end of a pipe that every descendant inherits.
"""

import os
import selectors
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx

from bot.errors import BotError

T = TypeVar("T")

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 10


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def wait_for(fn: Callable[[], T | None], what: str, timeout: float = 60) -> T:
    """The first true value that `fn` returns."""
    deadline = time.monotonic() + timeout
    while not (value := fn()):
        if time.monotonic() > deadline:
            raise BotError(f"Waited {timeout:g} s in vain for {what}.")
        time.sleep(0.1)
    return value


def last_words(output: str) -> str:
    """The end of a program's output, where it says why it failed."""
    return "\n".join(output.strip().splitlines()[-15:])


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Turn a request to stop into one KeyboardInterrupt, so that clean-up runs undisturbed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in signals}
    try:
        yield
    finally:
        for number, handler in before.items():
            # After an interrupt the outer clean-up is still to come, so signals stay ignored.
            if signal.getsignal(number) is interrupt or not _is_ours(handler):
                signal.signal(number, handler)


def _is_ours(handler: object) -> bool:
    return getattr(handler, "__module__", None) == __name__


@contextmanager
def serving(
    name: str, command: Sequence[str | Path], health_url: str, log: Path, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server, from the moment `health_url` answers until the block ends."""
    read_end, write_end = os.pipe()
    with log.open("ab") as output, os.fdopen(write_end, "wb"):
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
            pass_fds=[write_end],
            **options,
        )
    guard = subprocess.Popen(
        ["/bin/sh", "-c", "read -r _; kill -s KILL 0"],
        stdin=subprocess.PIPE,
        process_group=child.pid,
    )

    def healthy(client: httpx.Client) -> bool:
        if child.poll() is not None:
            raise BotError(f"{name} did not start: {last_words(log.read_text(errors='replace'))}")
        try:
            return client.get(health_url).is_success
        except httpx.TransportError:
            return False

    try:
        with httpx.Client(trust_env=False) as client:
            wait_for(lambda: healthy(client), f"{name} to answer at {health_url}")
        yield child
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        guard.communicate()
        with os.fdopen(read_end, "rb") as descendants, selectors.DefaultSelector() as selector:
            selector.register(descendants, selectors.EVENT_READ)
            selector.select(_GRACE_SECONDS)
