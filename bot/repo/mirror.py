"""A bare copy of the policy repo. It is only a cache: deleted, it is fetched again.

Everything is addressed by commit id or by a full ref name, so a tag called `main` means nothing.
No lock is held while the forge is asked, so one fetch never waits for another.
"""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from bot.errors import BotError
from bot.repo import packs, remote
from bot.repo.bare import BareRepo
from bot.repo.packs import TooLargeError as TooLargeError
from bot.repo.push import push
from bot.repo.trees import TooManyFilesError
from policy_schema import File, Office, Problem, Reader, Reading


class _FetchError(BotError):
    pass


class Mirror(BareRepo):
    def __init__(
        self,
        path: Path,
        forge_url: str,
        repo: str,
        token: str | Callable[[], str],
        timeout: float,
        token_name: str = "POLICYBOT_FORGE_TOKEN",
        renew: Callable[[str], bool] = lambda rejected: False,
    ) -> None:
        """`renew` is told of a token that was rejected, and says whether there will be another."""
        super().__init__(path)
        self._token_name, self._renew = token_name, renew
        self._forge_url = forge_url
        self._token = token if callable(token) else lambda: token
        self._name = repo
        # Heads that were refused, so that each sweep does not fetch them again.
        self._too_large: deque[str] = deque(maxlen=1000)
        self._reader = Reader()
        self.read = lru_cache(maxsize=8)(self._read_tree)
        # libgit2 waits for ever by default.
        pygit2.settings.server_timeout = int(timeout * 1000)
        pygit2.settings.server_connect_timeout = int(timeout * 1000)
        pygit2.settings.mwindow_file_limit = packs.MOST_OPEN_PACKS

    def fetch_branch(self, branch: str) -> str | None:
        """The branch's tip, or None if the forge has no such branch."""
        ref = f"refs/heads/{branch}"
        return self._fetch(self._name, ref, ref, limited=False)

    def fetch_commit(self, commit: str, number: int, head_repo: str | None = None) -> bool:
        """Get a pull request's head. Raises `TooLargeError`, and then keeps nothing of it."""
        if self.has(commit):
            return True
        if commit in self._too_large:
            raise TooLargeError
        # The ref can be stale, so the commit is also asked for by id.
        self.fetch_pull(number)
        try:
            return self._fetch_by_id(commit, f"refs/seen/{number}", head_repo, limited=True)
        except TooLargeError:
            self._too_large.append(commit)
            raise

    def fetch_pull(self, number: int) -> None:
        """Get what a pull request's ref names, unless that is too large."""
        ref = f"refs/pull/{number}/head"
        with suppress(TooLargeError):
            self._fetch(self._name, ref, ref, limited=True)

    def fetch_by_id(self, commit: str, ref: str, repo: str | None = None) -> bool:
        """The forge keeps a commit for a while after the last branch has left it."""
        return self._fetch_by_id(commit, ref, repo, limited=False)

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
            self._token(),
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

    def _fetch_by_id(self, commit: str, ref: str, repo: str | None, *, limited: bool) -> bool:
        if not self.has(commit):
            with suppress(_FetchError):
                self._fetch(repo or self._name, commit, ref, limited=limited)
        return self.has(commit)

    def _fetch(
        self, repo: str, source: str, ref: str, *, limited: bool, again: bool = True
    ) -> str | None:
        url, token = f"{self._forge_url}/{repo}.git", self._token()
        try:
            with self._git() as git:
                branches = (f"refs/heads/{name}" for name in git.branches.local)
                refs = [git.references.get(name) for name in (*branches, ref)]
                known = {str(found.target) for found in refs if found}
            tip = packs.fetch(self._path, url, token, source, known, limited=limited)
            self._point(ref, tip)
            # A revocation may be waiting for a fetch of main, so that one repacks only much later.
            if packs.repack(self._path, packs.MOST_PACKS * (1 if limited else 2)):
                with self._lock:
                    self._open = None
        except (pygit2.GitError, OSError, KeyError, ValueError) as error:
            reason = remote.reason(error, url, token)
            if "authentication" in reason and "proxy" not in reason:
                if again and self._renew(token):
                    return self._fetch(repo, source, ref, limited=limited, again=False)
                reason = f"the token was rejected; check {self._token_name}"
            elif reason.endswith("status code: 404"):
                reason = "it has no such repo; check POLICYBOT_REPO and POLICYBOT_FORGE_URL"
            raise _FetchError(f"cannot fetch {repo} from {self._forge_url}: {reason}") from None
        return tip
