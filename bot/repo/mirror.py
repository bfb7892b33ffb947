"""A bare copy of the policy repo. It is only a cache: deleted, it is fetched again.

Everything is addressed by commit id or by a full ref name, so a tag called `main` means nothing.
"""

import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import pygit2
from filelock import FileLock
from pygit2.enums import FetchPrune, FileMode

from bot.errors import BotError
from bot.repo.push import push
from bot.repo.trees import TooManyFilesError, Trees
from policy_schema import File, Office, Problem, Reader, Reading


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


class Mirror:
    def __init__(self, path: Path, forge_url: str, repo: str, token: str, timeout: float) -> None:
        self._path = path
        self._forge_url = forge_url
        self._name = repo
        self._token = token
        self._lock = threading.RLock()
        self._open: tuple[pygit2.Repository, Trees] | None = None
        self._reader = Reader()
        self.read = lru_cache(maxsize=8)(self._read_tree)
        # libgit2 waits for ever by default.
        pygit2.settings.server_timeout = int(timeout * 1000)
        pygit2.settings.server_connect_timeout = int(timeout * 1000)

    def fetch_branch(self, branch: str) -> str | None:
        """The branch's tip, or None if the forge has no such branch."""
        ref = f"refs/heads/{branch}"
        with self._git() as git:
            self._fetch(git, self._name, f"+{ref}:{ref}")
            found = git.references.get(ref)
            return str(found.target) if found else None

    def fetch_commit(self, commit: str, number: int, head_repo: str | None = None) -> bool:
        """Get a pull request's head. Its ref can be stale, so it is also asked for by id."""
        ref = f"refs/pull/{number}/head"
        with self._git() as git:
            if commit not in git:
                self._fetch(git, self._name, f"+{ref}:{ref}")
            return self.fetch_by_id(commit, f"refs/seen/{number}", head_repo)

    def fetch_by_id(self, commit: str, ref: str, repo: str | None = None) -> bool:
        """The forge keeps a commit for a while after the last branch has left it."""
        with self._git() as git:
            if commit not in git:
                with suppress(BotError):
                    self._fetch(git, repo or self._name, f"+{commit}:{ref}")
            return commit in git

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

    def read_over(self, commit: str, beneath: Mapping[str, File]) -> Reading:
        """The policy that a commit would hold with those of `beneath` that it lacks."""
        return self._read(commit, lambda files: {**beneath, **files})

    def read_with(
        self, commit: str, edits: Mapping[str, bytes | None], fallback_office: Office
    ) -> Reading:
        """The policy that a commit would hold with these files written or, for None, deleted."""

        def edited(files: Mapping[str, File]) -> Mapping[str, File]:
            kept = {path: file for path, file in files.items() if path not in edits}
            return kept | {
                p: File(None, len(d), partial(bytes, d)) for p, d in edits.items() if d is not None
            }

        return self._read(commit, edited, fallback_office)

    def push_file(
        self, branch: str, main: str, tip: str | None, path: str, data: bytes, message: str
    ) -> None:
        """Make the branch `main` with one file written. It takes `main` in, so never conflicts."""
        with self._git() as git:
            index = pygit2.Index()
            index.read_tree(git[main].peel(pygit2.Tree))
            index.add(pygit2.IndexEntry(path, git.create_blob(data), FileMode.BLOB))
            parents = [main] if tip is None else [tip] if self.contains(tip, main) else [tip, main]
            author = pygit2.Signature("policybot", "policybot@policybot.invalid")
            commit = git.create_commit(
                None, author, author, message, index.write_tree(git), list(parents)
            )
        # Outside the lock: the forge's hooks are slow, and reviews need the mirror meanwhile.
        push(
            pygit2.Repository(str(self._path)),
            f"{self._forge_url}/{self._name}.git",
            self._token,
            str(commit),
            branch,
        )

    def _read_tree(self, tree: str, fallback_office: Office | None = None) -> Reading:
        return self._read(tree, fallback_office=fallback_office)

    def _read(
        self,
        tree: str,
        change: Callable[[Mapping[str, File]], Mapping[str, File]] = lambda files: files,
        fallback_office: Office | None = None,
    ) -> Reading:
        with self._git():
            assert self._open
            try:
                return self._reader.read(change(self._open[1].files(tree)), fallback_office)
            except TooManyFilesError as error:
                fix = "Keep only the policy in this repo."
                problem = Problem("error", "layout-unreadable", ".", 1, 1, f"{error}.", fix)
                return Reading(None, {}, {}, (problem,))

    @contextmanager
    def _git(self) -> Iterator[pygit2.Repository]:
        with self._lock:
            if self._open is None or not (self._path / "HEAD").exists():
                with self._writing():
                    try:
                        git = pygit2.init_repository(self._path, bare=True)
                    except pygit2.GitError:
                        shutil.rmtree(self._path)
                        git = pygit2.init_repository(self._path, bare=True)
                self._open = git, Trees(git)
            yield self._open[0]

    def _writing(self) -> FileLock:
        return FileLock(self._path.with_suffix(".lock"))

    def _fetch(self, git: pygit2.Repository, repo: str, refspec: str) -> None:
        remote = git.remotes.create_anonymous(f"{self._forge_url}/{repo}.git")
        callbacks = pygit2.RemoteCallbacks(pygit2.UserPass("policybot", self._token))
        with self._writing():
            # Nobody else is writing, so a ref lock can only be left from a process that was killed.
            for stale in (*self._path.glob("*.lock"), *self._path.glob("refs/heads/*.lock")):
                stale.unlink()
            (self._path / (refspec.partition(":")[2] + ".lock")).unlink(missing_ok=True)
            try:
                remote.fetch([refspec], callbacks=callbacks, prune=FetchPrune.PRUNE)
            except (pygit2.GitError, OSError, KeyError, ValueError) as error:
                reason = str(error).replace(self._token, "***")
                if "authentication" in reason:
                    reason = "the token was rejected; check POLICYBOT_FORGE_TOKEN"
                elif reason.endswith("status code: 404"):
                    reason = "it has no such repo; check POLICYBOT_REPO and POLICYBOT_FORGE_URL"
                raise BotError(f"cannot fetch {repo} from {self._forge_url}: {reason}") from None


def _commit(commit: pygit2.Commit) -> Commit:
    identity = commit.author.raw_email, commit.author.time, commit.raw_message.strip()
    return Commit(str(commit.id), str(commit.tree_id), tuple(map(str, commit.parent_ids)), identity)
