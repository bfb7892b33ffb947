"""Runs a stdio server, and ends it with all its children once the bot lets go or dies.

The bot writes the command on a pipe and keeps the pipe open, so no secret stands on this command
line, and even a kill of the bot is noticed. This is a script, and imports nothing of the bot's.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

CANNOT_START = 127
_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER
_GRACE_SECONDS = 1.0


def _children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def _signal(group: int, number: int) -> None:
    """Those that left the group come to this process as their parents end."""
    for target in (-group, *_children()):
        with suppress(OSError):
            os.kill(target, number)


def main(pipe: int) -> int:
    ending, alone, statuses = threading.Event(), threading.Event(), []
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: ending.set())
    bot = os.fdopen(pipe, "rb", buffering=0)
    try:
        server = subprocess.Popen(**json.loads(bot.readline()), process_group=0)
    except OSError as error:
        print(error, file=sys.stderr)
        return CANNOT_START
    os.closerange(0, 3)

    def watch() -> None:
        with suppress(OSError):
            bot.read(1)
        ending.set()

    def reap() -> None:
        with suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == server.pid:
                    statuses.append(os.waitstatus_to_exitcode(status))
                    ending.set()
        alone.set()

    for work in (watch, reap):
        threading.Thread(target=work, daemon=True).start()
    ending.wait()
    # Its stdin has closed, which is how a server is asked to end.
    if not alone.wait(0.1):
        _signal(server.pid, signal.SIGTERM)
        alone.wait(_GRACE_SECONDS)
    deadline = time.monotonic() + 5
    while (not alone.is_set() or sys.platform != "linux") and time.monotonic() < deadline:
        _signal(server.pid, signal.SIGKILL)
        if alone.wait(0.02):
            break
    status = statuses[0] if statuses else 1
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1])))
