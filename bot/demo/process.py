"""Commands and servers that do not outlive their parent.

A child gets a process group of its own, so that Ctrl-C reaches only the parent, which then stops
its children in order. A small watchdog leads that group, waits on a pipe from the parent and ends
the group if the parent dies without the chance to do so. Gitea runs git in other groups, so
stopping also waits for the end of a pipe that every descendant inherits.
"""

import os
import selectors
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import httpx

from bot.errors import BotError
from bot.signals import uninterrupted, unwinding_on_signals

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
    while True:
        asked = time.monotonic()
        if value := fn():
            return value
        if time.monotonic() > deadline:
            raise BotError(f"Waited {timeout:g} s in vain for {what}.")
        # A costly question is asked less often, or it would slow the work that it waits for.
        time.sleep(min(max(0.1, 4 * (time.monotonic() - asked)), 1))


def last_words(output: str) -> str:
    """The end of a program's output, where it says why it failed."""
    return "\n".join(output.strip().splitlines()[-15:])


def run(command: Sequence[str | Path], **options: Any) -> subprocess.CompletedProcess[str]:
    """Run a command to its end, whatever its exit status."""
    with _child(command, subprocess.PIPE, encoding="utf-8", **options) as child:
        stdout, stderr = child.communicate()
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


@contextmanager
def serving(
    name: str, command: Sequence[str | Path], health_url: str, log: Path, **options: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a server, from the moment `health_url` answers until the block ends."""

    def has_ended() -> bool:
        with uninterrupted():  # an interrupted poll can keep the lock that `wait` needs
            return child.poll() is not None

    with log.open("ab") as output, _child(command, output, **options) as child:
        wait_until_healthy(name, health_url, log, has_ended)
        yield child


def wait_until_healthy(name: str, url: str, log: Path, has_ended: Callable[[], bool]) -> None:
    """Wait for a server to answer. If it ends first, the error quotes its log."""

    def healthy() -> bool:
        if has_ended():
            raise BotError(f"{name} did not start: {last_words(log.read_text(errors='replace'))}")
        try:
            return client.get(url).is_success
        except httpx.TransportError:
            return False

    with httpx.Client(trust_env=False) as client:
        wait_for(healthy, f"{name} to answer at {url}")


@contextmanager
def _child(
    command: Sequence[str | Path], output: int | IO[bytes], **options: Any
) -> Iterator[subprocess.Popen[Any]]:
    """The child and all that it started end with the block."""
    with unwinding_on_signals() as stack:
        # An interrupt inside Popen would leave a running child that nothing here knows of.
        with uninterrupted():
            watchdog = stack.enter_context(
                subprocess.Popen(
                    ["/bin/sh", "-c", "read -r _; kill -s KILL 0"],
                    stdin=subprocess.PIPE,
                    process_group=0,
                )
            )
            read_end, write_end = os.pipe()
            stack.callback(_wait_until_closed, read_end)
            with os.fdopen(write_end, "wb"):
                child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=watchdog.pid,
                    pass_fds=[write_end],
                    **options,
                )
            stack.callback(_stop, stack.enter_context(child), watchdog.pid)
        yield child


def _stop(child: subprocess.Popen[Any], group: int) -> None:
    child.terminate()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE_SECONDS)
    os.killpg(group, signal.SIGKILL)
    child.kill()  # it may have left the group
    child.wait()


def _wait_until_closed(pipe: int) -> None:
    with os.fdopen(pipe, "rb") as descendants, selectors.DefaultSelector() as selector:
        selector.register(descendants, selectors.EVENT_READ)
        selector.select(_GRACE_SECONDS)
