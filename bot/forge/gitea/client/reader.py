"""Everything that the bot reads from the forge. A preview is handed only this, so cannot write."""

from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from typing import Any

import httpx

from bot.forge.errors import ForgeError
from bot.forge.gitea.client import accounts, replies, wire
from bot.forge.gitea.client.api import Api
from bot.forge.gitea.client.replies import (
    CommentReply,
    IdReply,
    LineCommentReply,
    PullReply,
    ReachedRepoReply,
    RepoReply,
    ReviewReply,
    TeamReply,
    UserReply,
)
from bot.forge.gitea.client.transport import StrangeReplyError, Transport, route, total_count
from bot.forge.gitea.values import Hook, OAuthApplication, Rule, TagRule, Team, TreeEntry
from bot.forge.values import (
    Branch,
    Comment,
    ForgeToken,
    Level,
    Pull,
    PullRemark,
    RemarkKind,
    Repo,
    Review,
    ReviewEvent,
    Status,
    User,
)

_WORKFLOW_FOLDERS = (".forgejo", ".gitea", ".github")
_LONGEST_REVIEW, _MOST_LINE_COMMENTS = 10_000, 50
# The other states are a draft, which a site admin is shown too, and a request for a review.
_SENT: dict[str, RemarkKind] = {
    "APPROVED": "approval",
    "REQUEST_CHANGES": "request_for_changes",
    "COMMENT": "review",
}


def in_repo(repo: str, *parts: str | int) -> str:
    return route("repos", *repo.split("/", 1), *parts)


class ForgeReader:
    """Repos are named `owner/name` throughout."""

    def __init__(self, transport: Transport) -> None:
        self.http = transport
        self.api = Api(transport)

    @cached_property
    def version(self) -> str:
        try:
            data = self.api.find(replies.VersionReply, "/version")
        except StrangeReplyError:
            data = None
        if data is None:
            raise ForgeError(
                f"there is no Gitea or Forgejo API at {self.http.url}; check POLICYBOT_FORGE_URL"
            )
        return data.version

    @property
    def flavour(self) -> wire.Flavour:
        return wire.flavour_of(self.version)

    @cached_property
    def me(self) -> User:
        return wire.user(self.api.get(UserReply, "/user"))

    def user(self, login: str) -> User | None:
        data = self.api.find(UserReply, route("users", login))
        return wire.user(data) if data else None

    def user_by_id(self, user_id: int, login: str = "") -> User | None:
        """`login` is what it was last called.

        The forge has no route for an id. Its search can be turned off, and its search and its list
        both leave out accounts of type bot. So None means more than absence from those: no name
        leads to the account, and it is on no repo.
        """
        ways = self._last_called(login), self._searched(user_id), self._on_its_repos(user_id)
        return next((user for way in ways for user in way if user.id == user_id), None)

    def _last_called(self, login: str) -> Iterator[User]:
        if not login:
            return
        path = route("users", login)
        reply = self.http.send("GET", path, allow=(301, 307, 404))
        if reply.is_success:
            yield wire.user(self.api.check(UserReply, self.http.decode(reply), path))
        elif reply.next_request:
            yield from filter(None, [self.user(reply.next_request.url.path.rpartition("/")[2])])

    def _searched(self, user_id: int) -> Iterator[User]:
        path = "/users/search"
        reply = self.http.send("GET", path, params={"uid": user_id}, allow=[404])
        if reply.is_success:
            found = self.api.check(replies.UserSearchReply, self.http.decode(reply), path)
            yield from map(wire.user, found.data)
        else:
            yield from self.users()

    def _on_its_repos(self, user_id: int) -> Iterator[User]:
        for data in self.api.every(RepoReply, "/repos/search", {"uid": user_id}, under="data"):
            if data.owner.id == user_id:
                # The id may be an org's by now, which is no account.
                if not self.has_org(data.owner.login):
                    yield from self._last_called(data.owner.login)
                return
            yield from self.collaborators(data.full_name)
            if self.has_org(data.owner.login):
                for team in self.repo_teams(data.full_name):
                    yield from self.team_members(team.id)

    def users(self) -> list[User]:
        return self._users("/admin/users")

    def _users(self, path: str) -> list[User]:
        return list(map(wire.user, self.api.every(UserReply, path)))

    def tokens(self, login: str) -> list[ForgeToken]:
        path, options = accounts.tokens_of(self, login)
        found = self.api.every(replies.TokenReply, path, **options)
        return [ForgeToken(data.id, data.name) for data in found]

    def reachable(self, login: str) -> list[tuple[Repo, Level]]:
        """The repos that an account owns or reaches, directly or through a team."""
        found = self.api.every(ReachedRepoReply, "/user/repos", sudo=login)
        return [(wire.repo(data), wire.reach(data)) for data in found]

    def shared_with(self, user_id: int) -> set[int]:
        """The ids of the private repos that an account reaches. Works while it is locked."""
        found = self.api.every(IdReply, "/repos/search", {"uid": user_id}, under="data")
        return {data.id for data in found}

    def readable(self, org: str, login: str) -> set[int]:
        """The ids of the org's repos of which an account sees any part, if only the issues."""
        try:
            found = self.api.every(IdReply, route("orgs", org, "repos"), sudo=login)
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            # A private org is hidden from a collaborator who is not a member.
            return {repo.id for repo, _ in self.reachable(login)}
        return {data.id for data in found}

    def readable_repos(self, org: str, login: str) -> list[Repo]:
        """The org's repos whose files the account can read.

        Every list also holds the repos of which it sees only the issues or the wiki, so `pull`
        decides. This is a search because the org's own list is filtered after it is cut into
        pages: an empty page is not its end.
        """
        owner = self.api.get(IdReply, route("orgs", org)).id
        query: dict[str, str | int] = {"uid": owner, "exclusive": "true", "sort": "id"}
        found = self.api.every(ReachedRepoReply, "/repos/search", query, under="data", sudo=login)
        return [wire.repo(data) for data in found if data.permissions.pull]

    def applications(self) -> list[OAuthApplication]:
        return [
            OAuthApplication(data.id, data.name, data.client_id, tuple(data.redirect_uris))
            for data in self.api.every(replies.ApplicationReply, "/user/applications/oauth2")
        ]

    def web_url(self, repo: str) -> str:
        return self.api.get(RepoReply, in_repo(repo)).html_url

    def blob(self, repo: str, blob_id: str) -> bytes:
        """Not by commit and path: there the forge prefers a branch named like the commit."""
        path = in_repo(repo, "git", "blobs", blob_id)
        data = self.api.get(replies.BlobReply, path)
        if data.size and not data.content:
            raise StrangeReplyError(self.http.url, path)
        return data.content or b""

    def has_org(self, org: str) -> bool:
        return self.http.find(route("orgs", org)) is not None

    def repo(self, repo: str) -> Repo | None:
        data = self.api.find(RepoReply, in_repo(repo))
        return wire.repo(data) if data else None

    def repo_by_id(self, repo_id: int) -> Repo | None:
        data = self.api.find(RepoReply, route("repositories", repo_id))
        return wire.repo(data) if data else None

    def repos(self, org: str) -> list[Repo]:
        path = route("orgs", org, "repos")
        found = self.http.pages(path)
        return [wire.repo(self.api.check(RepoReply, data, path), _date(r)) for data, r in found]

    def collaborators(self, repo: str) -> list[User]:
        return self._users(in_repo(repo, "collaborators"))

    def level(self, repo: str, login: str) -> Level:
        path = in_repo(repo, "collaborators", login, "permission")
        return wire.level(self.api.get(replies.PermissionReply, path).permission)

    def is_collaborator(self, repo: str, login: str) -> bool:
        path = in_repo(repo, "collaborators", login)
        status = self.http.send("GET", path, allow=[404]).status_code
        if status not in (204, 404):
            raise StrangeReplyError(self.http.url, path)
        return status == 204

    def teams(self, org: str) -> list[Team]:
        found = self.api.every(TeamReply, route("orgs", org, "teams"))
        return [wire.team(data, self.flavour) for data in found]

    def repo_teams(self, repo: str) -> list[Team]:
        found = self.api.page(TeamReply, in_repo(repo, "teams"))
        return [wire.team(data, self.flavour) for data in found]

    def team_members(self, team_id: int) -> list[User]:
        return self._users(route("teams", team_id, "members"))

    def team_repos(self, team_id: int) -> set[int]:
        return {data.id for data in self.api.every(IdReply, route("teams", team_id, "repos"))}

    def rules(self, repo: str) -> list[Rule]:
        found = self.api.page(replies.RuleReply, in_repo(repo, "branch_protections"))
        return [wire.rule(data, self.flavour) for data in found]

    def tag_rules(self, repo: str) -> list[TagRule]:
        found = self.api.page(replies.TagRuleReply, in_repo(repo, "tag_protections"))
        return list(map(wire.tag_rule, found))

    def protected_branches(self, repo: str) -> list[str]:
        found = self.api.every(replies.BranchReply, in_repo(repo, "branches"))
        return [data.name for data in found if data.protected]

    def has_workflows(self, repo: str, branch: str) -> bool:
        tops = [entry for entry in self.tree(repo, branch) if entry.path in _WORKFLOW_FOLDERS]
        return any(self.has_path(repo, branch, f"{top.path}/workflows") for top in tops)

    def tip_in_git(self, repo: str, branch: str) -> str | None:
        """A first commit that was cut off is in git, while `branch` says that there is none."""
        path = in_repo(repo, "git", "refs", "heads", *branch.split("/"))
        reply = self.http.send("GET", path, allow=[404])
        found = self.http.decode(reply) if reply.is_success else []
        # It lists the refs that start so, and gives an exact match alone as an object.
        listed = found if isinstance(found, list) else [found]
        refs = self.api.check_all(replies.RefReply, listed, path)
        return next((ref.object.sha for ref in refs if ref.ref == f"refs/heads/{branch}"), None)

    def branch(self, repo: str, name: str) -> Branch | None:
        data = self.api.find(replies.BranchReply, in_repo(repo, "branches", *name.split("/")))
        return (
            Branch(data.commit.id, data.effective_branch_protection_name or None) if data else None
        )

    def tree(self, repo: str, tree_id: str, *, recursive: bool = False) -> list[TreeEntry]:
        entries: list[TreeEntry] = []
        path, page = in_repo(repo, "git", "trees", tree_id), 0
        while True:
            page += 1
            query = {"page": page, "recursive": str(recursive).lower()}
            data = self.api.get(replies.TreeReply, path, params=query)
            entries += [TreeEntry(item.path, item.sha, item.mode) for item in data.tree or ()]
            if not data.tree or len(entries) >= data.total_count:
                return entries

    def has_path(self, repo: str, branch: str, path: str) -> bool:
        where = in_repo(repo, "contents", *path.split("/"))
        return self.http.send("GET", where, params={"ref": branch}, allow=[404]).is_success

    def hooks(self, repo: str) -> list[Hook]:
        return [
            Hook(data.id, data.config.get("url", ""), data.active, frozenset(data.events))
            for data in self.api.every(replies.HookReply, in_repo(repo, "hooks"))
        ]

    def pull(self, repo: str, number: int) -> Pull | None:
        data = self.api.find(PullReply, in_repo(repo, "pulls", number))
        return wire.pull(data) if data else None

    def open_pulls(self, repo: str) -> list[Pull]:
        found = self.api.every(PullReply, in_repo(repo, "pulls"), {"state": "open"})
        return list(map(wire.pull, found))

    def latest_pulls(self, repo: str, state: str, *, sudo: str) -> list[Pull]:
        query = {"state": state, "page": 1, "limit": 50}
        found = self.api.page(PullReply, in_repo(repo, "pulls"), params=query, sudo=sudo)
        return list(map(wire.pull, found))

    def pull_merged_as(self, repo: str, commit: str) -> Pull | None:
        data = self.api.find(PullReply, in_repo(repo, "commits", commit, "pull"))
        return wire.pull(data) if data else None

    def merge_commits(self, repo: str, most: int) -> set[str] | None:
        """None if the repo has more than `most` pull requests, or does not say how many."""
        # All of them and oldest first, so that no page shifts while the list is read.
        path, query = in_repo(repo, "pulls"), {"state": "all", "sort": "oldest"}
        total = total_count(self.http.send("GET", path, params={**query, "page": 1, "limit": 1}))
        if total is None or total > most:
            return None
        found = self.api.every(PullReply, path, query)
        return {data.merge_commit_sha for data in found if data.merged and data.merge_commit_sha}

    def issue(self, repo: str, number: int) -> tuple[Comment, bool] | None:
        """Its opening text, and whether it is open."""
        data = self.api.find(replies.IssueReply, in_repo(repo, "issues", number))
        return (wire.comment(data), data.state == "open") if data else None

    def reviews(self, repo: str, number: int) -> list[Review]:
        """Approvals and requests for changes. A mere comment leaves a reviewer's verdict alone."""
        verdicts = [
            data
            for data in self.api.every(ReviewReply, in_repo(repo, "pulls", number, "reviews"))
            if data.state in ("APPROVED", "REQUEST_CHANGES") and data.user
        ]
        return list(map(wire.review, self._dated(repo, number, verdicts)))

    def _dated(self, repo: str, number: int, reviews: list[ReviewReply]) -> list[ReviewReply]:
        """A review is dated from when its draft began. Only the timeline says when it was given."""
        if all(data.updated_at == data.submitted_at for data in reviews):
            return reviews
        given = {e.review_id: e.created_at for e in self._events(repo, number, "review")}
        return [
            data.model_copy(update={"submitted_at": given.get(data.id, data.submitted_at)})
            for data in reviews
        ]

    def remarks(self, repo: str, number: int) -> list[PullRemark]:
        path = in_repo(repo, "pulls", number, "reviews")
        # First, since for a deleted pull request this answers 404 and its comments 500.
        sent = [data for data in self.api.every(ReviewReply, path) if data.state in _SENT]
        comments = self.api.page(replies.RemarkReply, in_repo(repo, "issues", number, "comments"))
        found = [
            PullRemark(wire.user(data.user), data.created_at, _cut(data.body), "comment")
            for data in comments
            if data.user
        ]
        for review in self._dated(repo, number, sent):
            at, kind = review.submitted_at, _SENT[review.state]
            if review.user and (review.body or kind != "review"):
                found.append(PullRemark(wire.user(review.user), at, _cut(review.body), kind))
            if review.comments_count:
                # An answer to a comment on a line is kept with the review that it answers.
                found += [
                    PullRemark(
                        wire.user(data.user),
                        max(at, data.created_at),
                        _cut(data.body),
                        "line_comment",
                        data.path,
                        data.position or None,
                    )
                    for data in self.api.page(LineCommentReply, f"{path}/{review.id}/comments")
                    if data.user
                ]
        return sorted((r for r in found if r.author.id != self.me.id), key=lambda r: r.at)

    def review_words(self, repo: str, number: int, review_id: int) -> dict[str, Any]:
        """The review's `text`, and its `comments` on lines. It may consist of those alone."""
        path = in_repo(repo, "pulls", number, "reviews", review_id)
        review, lines = self.api.get(ReviewReply, path), []
        if review.comments_count:
            lines = self.api.page(LineCommentReply, f"{path}/comments")
        comments = [
            {"file": line.path, "line": line.position or None, "text": _cut(line.body)}
            for line in lines[:_MOST_LINE_COMMENTS]
        ]
        return {"text": _cut(review.body), "comments": comments}

    def retargeted_at(self, repo: str, number: int) -> datetime | None:
        """When the pull request's base was last changed."""
        events = self._events(repo, number, "change_target_branch")
        return events[-1].created_at if events else None

    def review_history(self, repo: str, number: int) -> list[ReviewEvent]:
        found = []
        for event in self._events(repo, number, "review", "review_request"):
            if event.type == "review" and event.user:
                found.append(ReviewEvent(event.user.id, "reviewed", event.review_id))
            elif event.assignee:
                found.append(
                    ReviewEvent(
                        event.assignee.id, "taken_off" if event.removed_assignee else "asked"
                    )
                )
        return found

    def review_requests_block(self, repo: str) -> bool:
        return any(r.others.get("block_on_official_review_requests") for r in self.rules(repo))

    def only_author_pushed(self, repo: str, pull: Pull) -> bool:
        """The opening is recorded as a push. A push while it is closed is not recorded at all."""
        events = self._events(repo, pull.number, "pull_push", "change_target_branch", "reopen")
        pushes = [event for event in events if event.type == "pull_push"]
        return (
            all(e.type != "reopen" and e.user and e.user.id == pull.author.id for e in events)
            # The record of a push comes a moment after the push.
            and any(f'"{pull.head}"' in push.body for push in pushes[-1:])
        )

    def _events(self, repo: str, number: int, *kinds: str) -> list[replies.EventReply]:
        """Oldest first."""
        # Unpaged: the count that comes with a page of the timeline is only that page's.
        events = self.api.page(replies.EventReply, in_repo(repo, "issues", number, "timeline"))
        return sorted((e for e in events if e.type in kinds), key=lambda event: event.created_at)

    def statuses(self, repo: str, commit: str) -> list[Status]:
        """Oldest first."""
        path = in_repo(repo, "commits", commit, "statuses")
        found = self.api.every(replies.StatusReply, path, {"sort": "highestindex"})
        return sorted(map(wire.status, found), key=lambda status: status.id)

    def comments(self, repo: str, number: int) -> list[Comment]:
        # Unpaged: the forge ignores paging here.
        found = self.api.page(CommentReply, in_repo(repo, "issues", number, "comments"))
        return list(map(wire.comment, found))


def _date(reply: httpx.Response) -> datetime | None:
    date = parsedate_tz(reply.headers.get("Date"))
    return datetime.fromtimestamp(mktime_tz(date), UTC) if date else None


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_REVIEW else f"{text[:_LONGEST_REVIEW]} [cut]"
