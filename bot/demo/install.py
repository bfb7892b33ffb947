"""The Gitea binary: one that the user names, or conda-forge's, kept in a cache folder.

Only the binary is taken from the package. It needs nothing but the C library and the user's git,
so it can be copied anywhere, and it appears in the cache by one rename: whole or not at all.
"""

import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from bot.demo.process import run
from bot.errors import BotError
from bot.signals import temporary_folder, unwinding_on_signals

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
                _install(binary)
    except OSError as error:
        reason = " ".join(str(error).split())
        raise BotError(
            f"Could not install Gitea {GITEA_VERSION} from conda-forge into {cache}: {reason}. "
            "Try again, or set POLICYBOT_GITEA_BIN to a Gitea binary."
        ) from error
    return binary


def _install(binary: Path) -> None:
    with unwinding_on_signals() as stack:
        scratch = temporary_folder(stack, dir=binary.parent)
        spec = f"gitea=={GITEA_VERSION}"
        done = run([sys.executable, "-P", "-m", "bot.demo.download", spec, scratch])
        if done.returncode:
            raise OSError(done.stderr or f"the download ended with status {done.returncode}")
        (scratch / "prefix" / "bin" / "gitea").replace(binary)
