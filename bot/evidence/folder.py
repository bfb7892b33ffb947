"""The folder that a set of evidence goes into. It gets all of the files or none.

They are written in a folder within it, which also keeps a second command out, and moved up when
all are on the disk. A kill leaves that inner folder, whose name says what it is.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bot.errors import BotError
from policy_schema.model.problems import printable

UNFINISHED = "unfinished"


@contextmanager
def filling(out: Path) -> Iterator[Path]:
    """Gives the folder to write in."""
    name, inner = printable(str(out)), out / UNFINISHED
    try:
        with ExitStack() as undo:
            if not out.is_dir():
                if os.path.lexists(out):
                    raise BotError(f"--out {name} is not a folder; name a new or an empty one")
                # As private as the database that it is made from.
                out.mkdir(mode=0o700, parents=True)
                undo.callback(_remove_if_empty, out)
            _refuse_others(out, name)
            inner.mkdir()
            undo.callback(shutil.rmtree, inner, ignore_errors=True)
            yield inner
            # The page lists the others, so it arrives last.
            files = sorted(inner.iterdir(), key=lambda file: file.suffix == ".html")
            for file in files:
                with file.open("rb") as written:
                    os.fsync(written.fileno())
            _refuse_others(out, name, own=inner)
            for file in files:
                undo.callback(file.rename(out / file.name).unlink)
            inner.rmdir()
            undo.pop_all()
    except OSError as error:
        raise BotError(f"cannot write to {name}: {error.strerror}; nothing was kept") from None


def _refuse_others(out: Path, name: str, own: Path | None = None) -> None:
    if other := next((entry for entry in out.iterdir() if entry != own), None):
        what = printable(other.name)
        if what == UNFINISHED:
            what += ", from an `evidence` that was killed or is still running"
        raise BotError(f"--out {name} already holds {what}; name a new or an empty folder")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
