"""The Gitea binary: one that the user names, or conda-forge's, kept in a cache folder.

Only the binary is taken from the package. It needs nothing but the C library and the user's git,
so it can be copied anywhere, and it appears in the cache by one rename: whole or not at all.
"""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path

import rattler
from filelock import FileLock

from bot.errors import BotError

GITEA_VERSION = "1.25.5"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "policybot"


def gitea_binary() -> Path:
    """The path of a Gitea binary, installed first if need be."""
    if named := os.environ.get("POLICYBOT_GITEA_BIN"):
        found = shutil.which(os.path.expanduser(named))  # noqa: PTH111
        if found is None:
            raise BotError(f"POLICYBOT_GITEA_BIN is {named}, which is not an executable file.")
        return Path(found).absolute()

    cache = cache_folder()
    binary = cache.absolute() / f"gitea-{GITEA_VERSION}"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / "install.lock"):
            if not binary.exists():
                with tempfile.TemporaryDirectory(dir=binary.parent) as scratch:
                    asyncio.run(_download(Path(scratch))).replace(binary)
    except Exception as error:  # rattler's exceptions share no narrower base
        reason = " ".join(str(error).split())
        raise BotError(
            f"Could not install Gitea {GITEA_VERSION} from conda-forge into {cache}: {reason}. "
            "Try again, or set POLICYBOT_GITEA_BIN to a Gitea binary."
        ) from error
    return binary


async def _download(scratch: Path) -> Path:
    records = await rattler.solve(
        ["conda-forge"],
        [f"gitea=={GITEA_VERSION}"],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        [record for record in records if record.name.normalized == "gitea"],
        scratch / "prefix",
        cache_dir=scratch / "packages",
        show_progress=False,
    )
    return scratch / "prefix" / "bin" / "gitea"
