"""What runs on this machine, for the tests of what a program leaves behind."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def live_processes():
    """Id and command line of all but the zombies. A slim Linux has no ps, and macOS no /proc."""
    if sys.platform != "linux":
        table = subprocess.check_output(["ps", "-A", "-o", "pid=,stat=,args="], text=True)
        rows = (row.split(maxsplit=2) for row in table.splitlines())
        yield from ((int(pid), command) for pid, state, command in rows if "Z" not in state)
        return
    for folder in Path("/proc").iterdir():
        with suppress(OSError):
            if folder.name.isdigit() and b"State:\tZ" not in (folder / "status").read_bytes():
                yield int(folder.name), (folder / "cmdline").read_bytes().replace(b"\0", b" ")
