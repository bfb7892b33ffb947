"""What is done on a granted repo beside git, as one account. Repos are `owner/name`.

There is no way here to merge, to approve, to post a status or to edit a comment. A read that fails
raises `ForgeError`; None means that the forge said there is no such thing.
"""

from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from bot.forge.values import Pull, RemarkKind, User

Listed = Literal["open", "closed", "all"]
Side = Literal["new", "old"]


@dataclass(frozen=True)
class RepoAccess:
    """What a repo offers the account."""

    can_write: bool
    has_issues: bool
    # The address of the tracker that it uses in place of the forge's own.
    tracker: str | None = None


@dataclass(frozen=True, kw_only=True)
class PullWithText(Pull):
    body: str
    locked: bool


@dataclass(frozen=True)
class Label:
    id: int
    name: str
    description: str = ""
    # An issue has at most one label of a scope.
    scope: str | None = None
    archived: bool = False


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str
    # None if the forge no longer knows the account, or imported the text from elsewhere.
    author: User | None
    open: bool
    locked: bool
    labels: tuple[Label, ...]
    url: str
    at: datetime
    # Issues and pull requests share their numbers.
    is_pull: bool


@dataclass(frozen=True)
class Contribution:
    """A comment or a review that has been sent."""

    # None as in `Issue`.
    author: User | None
    at: datetime
    text: str
    kind: RemarkKind
    # Whoever can write to the repo can edit it, and it keeps its author.
    edited: bool = False
    # Of a review.
    commit: str | None = None
    dismissed: bool = False
    # Of a comment on a line.
    file: str | None = None
    line: int | None = None
    side: Side = "new"


@dataclass(frozen=True)
class CheckResult:
    name: str
    state: str
    description: str
    url: str


@dataclass(frozen=True)
class LineComment:
    file: str
    line: int
    side: Side
    text: str


@dataclass(frozen=True)
class SentReview:
    url: str
    # Whether the forge itself shows it as a request for changes.
    is_verdict: bool


class Collaboration(Protocol):
    def access(self, repo: str) -> RepoAccess: ...

    def comment(self, repo: str, number: int, body: str) -> None:
        """On an issue or a pull request."""

    # Pull requests

    def pulls(self, repo: str, state: Listed, page: int) -> tuple[list[PullWithText], bool]:
        """The latest first, and whether another page follows."""

    def pulls_from(self, repo: str, branch: str, author: User) -> list[PullWithText]:
        """The account's open ones from this branch of the repo itself."""

    def pull(self, repo: str, number: int) -> PullWithText | None: ...

    def diff_commit(self, repo: str, pull: Pull) -> str:
        """The commit that the diff ends at. It can lag behind the pull request's head."""

    def diff(self, repo: str, number: int) -> Generator[bytes, None, None]:
        """Git's unified diff, in pieces as they arrive. Closing it ends the transfer."""

    def pull_thread(self, repo: str, number: int) -> list[Contribution]:
        """Comments, reviews and comments on lines, oldest first."""

    def checks(self, repo: str, commit: str) -> list[CheckResult]:
        """The latest result of each."""

    def open_pull(self, repo: str, head: str, base: str, title: str, body: str) -> PullWithText:
        """Raises with the status 409 if there is one from `head` to `base`."""

    def edit_pull(self, repo: str, number: int, title: str | None, body: str | None) -> None:
        """None leaves that part as it is."""

    def review(
        self,
        repo: str,
        pull: Pull,
        reviewer: User,
        commit: str,
        body: str,
        lines: Sequence[LineComment],
        *,
        as_verdict: bool,
    ) -> SentReview:
        """A comment review or, if asked for and it can hold up no merge, a request for changes.

        `reviewer` is the account itself. Its reviews of one pull request must not overlap in time.
        """

    # Issues

    def issues(
        self, repo: str, state: Listed, labels: Collection[Label], page: int
    ) -> tuple[list[Issue], int | None]:
        """Those with all the labels, the latest first, and the page to go on with."""

    def issue(self, repo: str, number: int) -> Issue | None: ...

    def issue_thread(self, repo: str, number: int) -> list[Contribution]:
        """Its comments, oldest first."""

    def labels(self, repo: str) -> list[Label]:
        """The repo's, then its org's. An account outside the org may be refused."""

    def open_issue(self, repo: str, title: str, body: str) -> Issue: ...

    def add_labels(self, repo: str, number: int, labels: Collection[Label]) -> None:
        """The forge may drop some without a word, and takes off others of their scopes."""

    def remove_label(self, repo: str, number: int, label: Label) -> None: ...

    def set_open(self, repo: str, number: int, is_open: bool) -> None:
        """Raises with the status 412 for an issue that open ones block."""
