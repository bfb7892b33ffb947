"""The one walk over a policy repo's folders, so that `validate`, `diff` and the bot see one policy.

A missing personnel file fires its agent. So the walk goes as deep as a near miss can lie, and a
repo that is too large for that is an error, never a shorter listing.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from policy_schema.model.layout import MAX_AGENTS
from policy_schema.model.policy import Reading
from policy_schema.model.problems import Problem
from policy_schema.read.near_misses import may_hold_policy
from policy_schema.read.reading import File

Folder = TypeVar("Folder")

# Folders count too: a few git trees that name each other can stand for billions of them.
MOST_ENTRIES = 12 * MAX_AGENTS
LONGEST_PATH = 4096


class TooManyFilesError(Exception):
    @property
    def reading(self) -> Reading:
        """What such a repo comes to. Nobody is fired by it."""
        fix = "Keep only the policy in this repo."
        problem = Problem("error", "layout-unreadable", ".", 1, 1, f"{self}.", fix)
        return Reading(None, {}, {}, (problem,))


def walk(
    root: Folder,
    entries: Callable[[Folder], Iterable[tuple[str, File | Folder]]],
    enter: Callable[[str], bool] = may_hold_policy,
) -> dict[str, File]:
    """The files by path. `entries` lists one folder; `enter` is asked about each folder's path."""
    files: dict[str, File] = {}
    folders, seen = [("", root)], 0
    while folders:
        prefix, folder = folders.pop()
        for name, entry in entries(folder):
            path, seen = prefix + name, seen + 1
            if seen > MOST_ENTRIES or len(path) > LONGEST_PATH:
                raise TooManyFilesError(
                    f"the policy repo holds more than {MOST_ENTRIES:,} files and folders, "
                    f"or a path of more than {LONGEST_PATH:,} characters"
                )
            if isinstance(entry, File):
                files[path] = entry
            elif enter(path):
                folders.append((path + "/", entry))
    return files
