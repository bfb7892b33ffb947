"""What the forge holds, as values. Names inside sets are lower-cased: the forge ignores case."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Level = Literal["none", "read", "write", "admin"]
# Who can read a repo that is not private, which depends on its org.
Audience = Literal["anyone", "signed in", "members"]
State = Literal["success", "pending", "failure"]


def can_write(level: Level) -> bool:
    return level in ("write", "admin")


@dataclass(frozen=True)
class User:
    id: int
    login: str
    email: str = ""
    admin: bool = False
    locked: bool = False
    restricted: bool = False
    # False until its address is confirmed, or once an admin has deactivated it.
    active: bool = True
    # In seconds. A restored forge hands ids out again, so only this tells two holders apart.
    created: int | None = field(default=None, compare=False)
    # The forge did not show `admin`, `locked` and `active`, which then have their defaults.
    state_hidden: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Repo:
    id: int
    owner: str
    name: str
    default_branch: str = "main"
    description: str = ""
    private: bool = True
    empty: bool = False
    archived: bool = False
    mirror: bool = False
    fork_of: str | None = None
    detects_manual_merges: bool = False
    # Moves with every push. None while the last push is too recent for a later one to move it.
    stamp: str | None = field(default=None, compare=False)
    created: int | None = field(default=None, compare=False)
    has_pulls: bool = True
    # Whether its objects are named by SHA-256, which libgit2 cannot read.
    sha256: bool = False
    runs_workflows: bool = False
    # None for a private repo, and where only the gateway admits agents.
    audience: Audience | None = field(default=None, compare=False)

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"


@dataclass(frozen=True)
class Committed:
    commit: str
    # The id of each file that was written, by its path.
    blobs: dict[str, str]


@dataclass(frozen=True)
class Branch:
    commit: str
    rule: str | None


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    author: User
    base: str
    head: str
    head_branch: str
    head_repo: str | None
    open: bool
    url: str
    merge_base: str = ""
    merge_commit: str | None = None
    merged_by: User | None = None
    merged_at: datetime | None = None
    # The repo that it is in, and where its base branch stood when it was read.
    repo: Repo | None = None
    base_commit: str = ""
    # Its author has marked it as not ready for review.
    draft: bool = False
    # Who has been asked for a review, or has given one.
    reviewers: frozenset[str] = frozenset()
    # On the policy repo: what lands it, or landed it, in one move with other pull requests.
    batched_by: Literal["merge queue", "stack"] | None = None
    # It is set to merge when its checks succeed. False where the forge does not show that here.
    merges_itself: bool = False

    @property
    def repo_url(self) -> str:
        return self.url.rsplit("/", 2)[0]


@dataclass(frozen=True)
class Review:
    id: int
    reviewer: User
    approves: bool
    dismissed: bool
    commit: str
    at: datetime


@dataclass(frozen=True)
class ReviewEvent:
    # The id of the account that was asked for a review, taken off again, or gave one.
    person: int
    kind: Literal["asked", "taken_off", "reviewed"]
    # The id of the review that was given.
    review: int = 0


@dataclass(frozen=True)
class Status:
    id: int
    creator: int
    context: str
    state: str
    description: str
    at: datetime


@dataclass(frozen=True)
class Comment:
    id: int
    author: int
    body: str
    at: datetime
    login: str = ""


RemarkKind = Literal["comment", "approval", "request_for_changes", "review", "line_comment"]


@dataclass(frozen=True)
class PullRemark:
    """Something that a person wrote on a pull request. A `review` is one with no verdict."""

    author: User
    at: datetime
    # Empty for a verdict that came without words.
    text: str
    kind: RemarkKind
    file: str | None = None
    # None also for a line that the pull request removes.
    line: int | None = None


@dataclass(frozen=True)
class ForgeToken:
    id: int
    name: str


@dataclass(frozen=True)
class GitRemote:
    """A repo as one account reaches it over git's smart HTTP."""

    repo: Repo
    url: str
    # The password of `GIT_USER`.
    token: str = field(repr=False)
    can_push: bool


# GitHub asks for this name beside a token, and Gitea takes any.
GIT_USER = "x-access-token"
STATUS = "policybot/review"
PROPOSALS = "proposals/"


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "problem"]
    text: str
    fix: str = ""


Checks = Iterator[Check]


@dataclass(frozen=True)
class SignInRoutes:
    """Where OAuth2 is spoken. `user` answers with the `id` and `login` behind an access token."""

    authorize: str
    token: str
    user: str
    scope: str
    # How the client's secret is sent, as OAuth2 names it.
    client_auth: str = "client_secret_basic"
    # What to do if the desk has no secret, or a wrong one.
    how_to_set_up: str = "An operator runs `policybot init`."


@dataclass(frozen=True)
class Hint:
    """Where a webhook delivery says to look."""

    # A pull request that has changed.
    pull: int | None = None
    # The commit that main has moved to.
    main: str | None = None
    # A pull request that has just been merged as that commit. Judging it normally closes it.
    merged: int | None = None
    # The delivery could not be understood, or does not name what it changed.
    everywhere: bool = False


@dataclass(frozen=True)
class OrgAccount:
    """An account with access in the org, and the signs that a program uses it."""

    user: User
    full_name: str
    # The forge's own kind of account for programs.
    is_bot: bool
    # It has an access token, and nobody has ever signed in to it.
    only_tokens: bool


@dataclass(frozen=True)
class Imported:
    """What an account holds today: what a personnel file can give it, and what it would lose."""

    grants: dict[str, Literal["read", "write"]]
    losses: list[str]
    # The names of its teams, whose access is not among `grants`.
    teams: tuple[str, ...] = ()
