"""Brings objects into the mirror, and keeps its packs few.

A fetch goes into a scratch repo that borrows the mirror's objects, and only a finished pack is
moved in. So it holds no lock while it lasts, and one that is refused or killed leaves nothing.
"""

import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pygit2
from filelock import FileLock
from pygit2.enums import ObjectType
from pygit2.remotes import TransferProgress

from bot.errors import BotError
from bot.repo.remote import SignedIn, reaching

# What a pull request may add to the repo, as git sends it; and the files that it adds, unpacked.
MOST_BYTES = 20 * 2**20
# Each fetch adds a pack, and libgit2 holds a file open for each pack that it has read.
MOST_PACKS = 40
MOST_OPEN_PACKS = 128
# So that the repo's history is not written again each time.
_LARGEST_KEPT = 4
_ABANDONED_SECONDS = 3600


class TooLargeError(BotError):
    def __init__(self) -> None:
        super().__init__(
            f"it adds more than {MOST_BYTES // 2**20} MiB to the repo, which is more than "
            "policybot reviews. Take the large files out of all its commits, and force-push"
        )


class _Limited(SignedIn):
    def transfer_progress(self, stats: TransferProgress) -> None:
        if stats.received_bytes > MOST_BYTES:
            raise TooLargeError


def fetch(
    mirror: Path, url: str, token: str, source: str, known: Iterable[str], *, limited: bool
) -> str | None:
    """The commit that `source` names, if any. What the commits in `known` hold is not sent."""
    with _scratch(mirror) as folder:
        (folder / "objects/info/alternates").write_text(f"{(mirror / 'objects').absolute()}\n")
        git = pygit2.Repository(str(folder))
        try:
            for number, commit in enumerate(known):
                if commit in git:
                    git.references.create(f"refs/heads/{number}", commit)
            # The token goes with every request, so none may be sent on to another host.
            git.config["http.followRedirects"] = False
            callbacks = (_Limited if limited else SignedIn)(token)
            with reaching(git, url) as (remote, proxy):
                remote.fetch([f"+{source}:refs/fetched"], callbacks=callbacks, proxy=proxy)
            found = git.references.get("refs/fetched")
            # A file of zeros travels small, and a merge would still load all of it.
            arrived = pygit2.OdbBackendPack(str(folder / "objects")) if limited else ()
            headers = map(git.odb.read_header, arrived)
            if sum(size for kind, size in headers if kind == ObjectType.BLOB) > MOST_BYTES:
                raise TooLargeError
            with writing(mirror):
                _move_packs(folder / "objects/pack", mirror)
            return str(found.target) if found else None
        finally:
            git.free()


def repack(mirror: Path, most: int) -> bool:
    """Roll the small packs into one if there are more than `most`. Whether there were."""
    if len(_indexes(mirror)) <= most:
        return False
    with FileLock(mirror.with_suffix(".repack.lock")), _scratch(mirror) as folder:
        packs = sorted(map(_pack, _indexes(mirror)), key=lambda pack: pack.stat().st_size)
        if len(packs) <= most:
            return True
        old = [f for pack in packs[:-_LARGEST_KEPT] for f in (pack.with_suffix(".idx"), pack)]
        for file in old:
            (folder / "objects/pack" / file.name).symlink_to(file.absolute())
        (rolled := folder / "rolled").mkdir()
        git = pygit2.Repository(str(folder))
        try:
            git.pack(rolled)
        finally:
            git.free()
        with writing(mirror):
            new = _move_packs(rolled, mirror)
            for file in set(old) - new:
                file.unlink()
    return True


def writing(mirror: Path) -> FileLock:
    """Held only for a moment, and never while the forge is asked."""
    return FileLock(mirror.with_suffix(".lock"))


def _indexes(mirror: Path) -> list[Path]:
    return [index for index in mirror.glob("objects/pack/*.idx") if _pack(index).exists()]


def _pack(index: Path) -> Path:
    return index.with_suffix(".pack")


def _move_packs(folder: Path, mirror: Path) -> set[Path]:
    # The index goes last: it is what makes a pack count.
    files = [file for index in folder.glob("*.idx") for file in (_pack(index), index)]
    return {file.replace(mirror / "objects/pack" / file.name) for file in files}


@contextmanager
def _scratch(mirror: Path) -> Iterator[Path]:
    """An empty bare repo, on the mirror's file system."""
    for left in mirror.glob("scratch-*"):
        with suppress(OSError):
            if time.time() - (left / "objects/pack").stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(left)
    with tempfile.TemporaryDirectory(
        prefix="scratch-", dir=mirror, ignore_cleanup_errors=True
    ) as at:
        pygit2.init_repository(at, bare=True).free()
        yield Path(at)
