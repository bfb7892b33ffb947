"""A policy in someone's own clone: at a revision, in the index, or in the working tree.

Nothing is written. The index is read by git itself, since libgit2 cannot open a split or sparse
one, and takes a file that was only announced with `git add -N` for an empty file.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pygit2

from bot.errors import BotError
from bot.policy_dir import policy_files
from bot.repo.trees import Trees
from policy_schema import File
from policy_schema.model.layout import MAX_FILE_BYTES, OFFICE_FILE, slug_of
from policy_schema.model.problems import listing, printable, show
from policy_schema.read.walk import walk

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class LocalClone:
    def __init__(self, directory: Path) -> None:
        """`directory` holds office.yaml, anywhere in the clone. Paths are relative to it."""
        try:
            found = pygit2.discover_repository(directory) if directory.is_dir() else None
            if not found:
                raise BotError(
                    f"{directory} is not a folder in a git repository. Name one with --dir."
                )
            self._repo = pygit2.Repository(found)
        except pygit2.GitError as error:
            raise BotError(f"Cannot open the git repository at {directory}: {error}.") from error
        self._directory, self._trees = directory, Trees(self._repo)

    def at(self, revision: str) -> dict[str, File]:
        """Before the first commit, HEAD holds nothing."""
        if revision == "HEAD" and self._repo.head_is_unborn:
            return {}
        try:
            tree = self._repo.revparse_single(revision).peel(pygit2.Tree)
        except (KeyError, ValueError, pygit2.GitError) as error:
            fix = "Give a branch, tag or commit that has been fetched."
            if ".." in revision:
                fix += " Give two revisions as two arguments, not as a range."
            if self._repo.head_is_unborn:
                fix += " Before the first commit, give HEAD."
            raise BotError(
                f"There is no revision {show(revision)} in {self._directory.resolve()}. {fix}"
            ) from error
        top = Path(self._repo.workdir or self._directory).resolve()
        folder = self._directory.resolve()
        with self._needing_objects():
            for name in folder.relative_to(top).parts if folder.is_relative_to(top) else ():
                if name not in tree or not isinstance(inner := tree[name], pygit2.Tree):
                    return {}
                tree = inner
            return self._trees.files(str(tree.id))

    def staged(self) -> dict[str, File]:
        """What `git commit` would hold."""
        options = "--cached", "--relative", "--ita-invisible-in-index", "--ignore-submodules=none"
        said = self._git("diff-index", "-z", *options, _EMPTY_TREE, "--")
        entries = {path: facts.split() for facts, path in zip(said[::2], said[1::2], strict=True)}
        if unmerged := [printable(path) for path, facts in entries.items() if facts[-1] == "U"]:
            raise BotError(
                f"The index has a conflict in {listing(unmerged, most=5)}. "
                "Resolve it and `git add` the result, or leave out --staged."
            )
        return self._files({path: (facts[1], facts[3]) for path, facts in entries.items()})

    def working_tree(self) -> tuple[dict[str, File], list[str]]:
        """What `git add --all` would stage, and the policy's files that git ignores."""
        tracked, sparse = set(), {}
        for line in self._git("ls-files", "-z", "-t", "--stage"):
            facts, _, path = line.partition("\t")
            tag, mode, blob_id, _ = facts.split()
            tracked.add(path)
            if tag == "S":
                sparse[path] = mode, blob_id
        found = policy_files(self._directory)
        # Without "./", a name that starts with a colon would be a pattern.
        new = "".join(f"./{path}\0" for path in found.keys() - tracked)
        ignored = {
            path.removeprefix("./")
            for path in self._git("check-ignore", "-z", "--no-index", "--stdin", stdin=new)
        }
        # A file that a sparse checkout leaves off the disk has not been deleted.
        files = self._files({path: sparse[path] for path in sparse.keys() - found.keys()})
        files |= {path: _with_id(path, file) for path, file in found.items() if path not in ignored}
        return files, sorted(filter(_is_policy, ignored))

    def _files(self, entries: dict[str, tuple[str, str]]) -> dict[str, File]:
        """From each path's mode and object id."""
        root: dict[str, Any] = {}
        for path, entry in entries.items():
            *parents, name = path.split("/")
            folder = root
            for parent in parents:
                folder = folder.setdefault(parent, {})
            folder[name] = entry

        def listed(folder: dict[str, Any]) -> Iterator[tuple[str, File | dict[str, Any]]]:
            for name, entry in folder.items():
                if isinstance(entry, dict):
                    yield name, entry
                else:
                    yield name, self._trees.file(pygit2.Oid(hex=entry[1]), int(entry[0], 8))

        with self._needing_objects():
            return walk(root, listed)

    @contextmanager
    def _needing_objects(self) -> Iterator[None]:
        try:
            yield
        except (KeyError, pygit2.GitError) as error:
            raise BotError(
                f"The clone at {self._directory} lacks an object ({error}). If it is a partial "
                "clone, make one without --filter; otherwise run `git fsck`."
            ) from error

    def _git(self, *arguments: str, stdin: str = "") -> list[str]:
        if self._repo.workdir is None:
            raise BotError(
                f"{self._directory} is a bare repository, with no working tree and no index. "
                "Give a second revision."
            )
        # In a hook of a linked worktree git sets GIT_DIR alone, which makes any folder the top.
        places = {
            "GIT_DIR": self._repo.path,
            "GIT_WORK_TREE": self._repo.workdir,
            "GIT_INDEX_FILE": str(self._index_file()),
        }
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self._directory,
                env=os.environ | places,
                input=os.fsencode(stdin),
                capture_output=True,
            )
        except OSError as error:
            raise BotError(
                f"Cannot run git ({error.strerror}). Install it, or give a second revision."
            ) from None
        # check-ignore exits 1 when nothing is ignored.
        if done.returncode not in (0, 1):
            said = " ".join(done.stderr.decode(errors="replace").split())
            raise BotError(f"git cannot read the index of {self._directory}: {printable(said)}")
        return os.fsdecode(done.stdout).split("\0")[:-1]

    def _index_file(self) -> Path:
        """`git commit -a` and `git commit PATH` show their hooks an index of their own."""
        own = Path(self._repo.path, "index")
        if not (name := os.environ.get("GIT_INDEX_FILE")):
            return own
        named = Path(self._repo.workdir or "", name)
        if (named.parent / "HEAD").exists() and not named.parent.samefile(own.parent):
            return own  # The hook is another repository's.
        if not named.exists():
            # git would take it for empty, and every agent would seem fired.
            raise BotError(f"GIT_INDEX_FILE names {named}, which does not exist. Unset it.")
        return named


def _is_policy(path: str) -> bool:
    return path == OFFICE_FILE or slug_of(path) is not None


def _with_id(path: str, file: File) -> File:
    """With git's id for its bytes, a file that equals BASE's is not parsed again."""
    if file.symlink or file.size > MAX_FILE_BYTES or not _is_policy(path):
        return file
    data = file.read()
    return File(str(pygit2.hash(data)), len(data), lambda: data)
