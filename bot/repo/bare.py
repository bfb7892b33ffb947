"""A bare repo on disk, and what git can say of its commits. It never asks the forge."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pygit2
from pygit2.enums import SortMode

from bot.repo import packs
from bot.repo.trees import Trees


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str
    parents: tuple[str, ...]
    # What a rebase keeps of a commit: its author, their date and the message.
    identity: tuple[bytes, int, bytes]


@dataclass(frozen=True)
class Merge:
    tree: str | None
    conflicts: tuple[str, ...] = ()
    # Why git would not even try, such as a file named `.git`.
    refusal: str = ""


class BareRepo:
    """Threads may share it. It is made, or made again, whenever its folder holds no repo."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._open: tuple[pygit2.Repository, Trees] | None = None

    def has(self, commit: str) -> bool:
        with self._git() as git:
            return commit in git

    def resolve(self, revision: str) -> str | None:
        with self._git() as git:
            try:
                return str(git.revparse_single(revision).peel(pygit2.Commit).id)
            except (KeyError, ValueError, pygit2.GitError):
                return None

    def commit(self, commit: str) -> Commit:
        with self._git() as git:
            return _commit(git[commit].peel(pygit2.Commit))

    def contains(self, tip: str, commit: str) -> bool:
        """Whether `commit` is in the history of `tip`."""
        with self._git() as git:
            return tip == commit or (
                tip in git and commit in git and git.descendant_of(tip, commit)
            )

    def commits(self, tip: str, without: str) -> list[Commit]:
        with self._git() as git:
            walker = git.walk(tip)
            walker.hide(without)
            return [_commit(commit) for commit in walker]

    def beyond(self, commit: str, tip: str) -> set[str]:
        """The commits in the history of `tip` and not in that of `commit`, which may be lost."""
        with self._git() as git:
            walker = git.walk(tip)
            if commit in git:
                walker.hide(commit)
            return {str(each.id) for each in walker}

    def descendants(self, commit: str, tip: str) -> set[str]:
        """The commits in the history of `tip` that have `commit` in theirs, itself included."""
        with self._git() as git:
            walker = git.walk(tip, SortMode.TOPOLOGICAL | SortMode.REVERSE)
            walker.hide(commit)
            found = {git[commit].id}
            for each in walker:
                if not found.isdisjoint(each.parent_ids):
                    found.add(each.id)
            return set(map(str, found))

    def merge(self, ours: str, theirs: str) -> Merge:
        with self._git() as git:
            try:
                index = git.merge_commits(git[ours].id, git[theirs].id)
            except pygit2.GitError as error:
                return Merge(None, refusal=str(error))
            if index.conflicts is None:
                return Merge(str(index.write_tree(git)))
            paths = {side.path for sides in index.conflicts for side in sides if side}
            return Merge(None, tuple(sorted(paths)))

    def changed_paths(self, old_tree: str, new_tree: str) -> frozenset[str]:
        with self._git() as git:
            old, new = (git[tree].peel(pygit2.Tree) for tree in (old_tree, new_tree))
            deltas = old.diff_to_tree(new).deltas
            return frozenset(d.new_file.raw_path.decode(errors="replace") for d in deltas)

    def file(self, commit: str, path: str) -> tuple[str, bytes] | None:
        """A file's blob id and content."""
        with self._git() as git:
            tree = git[commit].peel(pygit2.Tree)
            entry = tree[path] if path in tree else None  # noqa: SIM401 - a tree has no get()
            return (str(entry.id), entry.data) if isinstance(entry, pygit2.Blob) else None

    @contextmanager
    def _git(self) -> Iterator[pygit2.Repository]:
        with self._lock:
            if self._open is None or not (self._path / "HEAD").exists():
                with packs.writing(self._path):
                    try:
                        git = pygit2.init_repository(self._path, bare=True)
                    except pygit2.GitError:
                        shutil.rmtree(self._path)
                        git = pygit2.init_repository(self._path, bare=True)
                self._open = git, Trees(git)
            yield self._open[0]

    def _point(self, ref: str, commit: str | None) -> None:
        with self._git() as git, packs.writing(self._path):
            # Nobody else is writing, so a ref lock can only be left from a process that was killed.
            for stale in (*self._path.glob("*.lock"), self._path / f"{ref}.lock"):
                stale.unlink(missing_ok=True)
            if commit:
                git.references.create(ref, commit, force=True)
            elif ref in git.references:
                git.references.delete(ref)


def _commit(commit: pygit2.Commit) -> Commit:
    identity = commit.author.raw_email, commit.author.time, commit.raw_message.strip()
    return Commit(str(commit.id), str(commit.tree_id), tuple(map(str, commit.parent_ids)), identity)
