"""Becomes the client, with the credentials from the first line of stdin in its environment.

A client must outlive neither the process that watches its powers nor its lease. So a watchdog stays
behind in its group, and waits on a pipe down which that process sends the seconds that are left.
This is a script, and imports nothing of the bot's.
"""

import json
import os
import select
import signal
import struct
import sys
import time


def watchdog(pipe: int) -> None:
    os.closerange(0, 3)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    seconds = None
    while select.select([pipe], [], [], seconds)[0] and (news := os.read(pipe, 8)):
        seconds = max(0, struct.unpack("d", news)[0])
    # Asked first: its commands are in groups of their own, which only it can end.
    os.killpg(0, signal.SIGTERM)
    time.sleep(3)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    watched, command = int(sys.argv[1]), sys.argv[2:]
    if os.fork() == 0:
        watchdog(watched)
    os.close(watched)
    # Unbuffered, so that the rest of stdin is left for the client.
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        credentials = json.loads(stdin.readline())
    os.execve(command[0], command, {**os.environ, **credentials})
