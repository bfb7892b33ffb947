"""A policy repo's working tree, as the core's reader takes it."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bot.errors import BotError
from policy_schema import File, Reader, Reading
from policy_schema.read.walk import TooManyFilesError, walk


def read_folder(directory: Path) -> Reading:
    """What the bot would make of these files."""
    try:
        return Reader().read(policy_files(directory))
    except TooManyFilesError as error:
        return error.reading


def policy_files(directory: Path) -> dict[str, File]:
    """The files that are, or may have been meant as, part of the policy."""
    return walk(str(directory), _entries)


def files_in(directory: Path) -> dict[str, File]:
    """Every file by its relative path, also those that are no part of the policy."""
    try:
        return walk(str(directory), _entries, enter=lambda _: True)
    except TooManyFilesError as error:
        raise BotError(f"Cannot read {directory}: {error}.") from None


def _entries(folder: str) -> Iterator[tuple[str, File | str]]:
    """Like git, it lists a link or another repository and never looks into it."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name == ".git":
                    continue
                if entry.is_file(follow_symlinks=False):
                    yield entry.name, File(None, entry.stat().st_size, partial(_read, entry.path))
                elif entry.is_symlink() or os.path.lexists(f"{entry.path}/.git"):
                    yield entry.name, File(None, 0, bytes, symlink=True)
                elif entry.is_dir():
                    yield entry.name, entry.path
    except OSError as error:
        raise _unreadable(error) from error


def _read(path: str) -> bytes:
    try:
        # Building a Path for each of thousands of files costs more than reading them.
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError as error:
        raise _unreadable(error) from error


def _unreadable(error: OSError) -> BotError:
    return BotError(f"Cannot read {error.filename}: {error.strerror}.")
