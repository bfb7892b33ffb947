"""Becomes the client, with the credentials from the first line of stdin in its environment.

It runs as a script of its own, so it imports nothing of the bot's.
"""

import ctypes
import json
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1

if __name__ == "__main__":
    if sys.platform == "linux":
        # A client must not outlive the process that watches its powers.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Unbuffered, so that the rest of stdin is left for the client.
    with open(0, "rb", buffering=0, closefd=False) as stdin:
        credentials = json.loads(stdin.readline())
    os.execve(sys.argv[1], sys.argv[1:], {**os.environ, **credentials})
