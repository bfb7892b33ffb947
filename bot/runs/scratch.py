"""A temporary folder for each agent's run. Left to itself, the client gives all runs the same one.

It cannot be in the home: sockets are made in it, and when its path is too long for them the client
goes back to the shared folder without a word.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.errors import BotError


def folder_for(home: Path) -> Path:
    return Path(f"/tmp/pb{os.getuid()}", hashlib.sha256(bytes(home)).hexdigest()[:10])


@contextmanager
def emptied(home: Path) -> Iterator[None]:
    """The folder is empty when the block starts, and gone when it ends."""
    folder = folder_for(home)
    try:
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        found = folder.parent.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise BotError(f"{folder.parent} is not a private folder of this user; delete it")
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
        ours = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BotError(f"cannot create {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        # If this process was frozen past its lease, the folder may be the next run's.
        with suppress(OSError):
            if os.path.samestat(os.fstat(ours), folder.stat()):
                shutil.rmtree(folder, ignore_errors=True)
        os.close(ours)
