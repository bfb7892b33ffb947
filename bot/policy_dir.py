"""A policy repo's working tree, as the core's reader takes it."""

import os
from functools import partial
from pathlib import Path

from bot.errors import BotError
from policy_schema.reading import File


def files_in(directory: Path) -> dict[str, File]:
    """Every file by its relative path. Like git, it lists a link and never follows it."""
    files: dict[str, File] = {}
    folders = [(str(directory), "")]
    try:
        while folders:
            folder, prefix = folders.pop()
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.name == ".git":
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append((entry.path, f"{prefix}{entry.name}/"))
                    elif entry.is_symlink():
                        files[prefix + entry.name] = File(None, 0, bytes, symlink=True)
                    elif entry.is_file():
                        size = entry.stat().st_size
                        files[prefix + entry.name] = File(None, size, partial(_read, entry.path))
    except OSError as error:
        raise _unreadable(error) from error
    return files


def _read(path: str) -> bytes:
    try:
        # Building a Path for each of thousands of files costs more than reading them.
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> BotError:
    return BotError(f"Cannot read {error.filename}: {error.strerror}.")
