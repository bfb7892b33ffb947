"""Reads accounts and repos, and with its base all else that the bot reads from the forge.

A preview is handed only this, so cannot write.
"""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property

import httpx

from bot.forge.errors import ForgeError
from bot.forge.gitea.client import accounts, replies, wire
from bot.forge.gitea.client.pull_reader import PullReader, in_repo
from bot.forge.gitea.client.replies import (
    IdReply,
    ReachedRepoReply,
    RepoReply,
    TeamReply,
    UserReply,
)
from bot.forge.gitea.client.transport import StrangeReplyError, route
from bot.forge.gitea.values import Hook, OAuthApplication, Rule, TagRule, Team, TreeEntry
from bot.forge.values import (
    Branch,
    ForgeToken,
    Level,
    Repo,
    User,
)

_WORKFLOW_FOLDERS = (".forgejo", ".gitea", ".github")


class ForgeReader(PullReader):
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

    def user(self, login: str) -> User | None:
        """None also for a private account, unless the bot is a site admin."""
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
        elif self.me.admin:
            yield from self.users()

    def _on_its_repos(self, user_id: int) -> Iterator[User]:
        found = self.api.every(ReachedRepoReply, "/repos/search", {"uid": user_id}, under="data")
        for data in found:
            if data.owner.id == user_id:
                # The id may be an org's by now, which is no account.
                if not self.has_org(data.owner.login):
                    yield from self._last_called(data.owner.login)
                # A private account shows only on others' repos.
                if self.me.admin:
                    return
                continue
            if not (data.permissions.admin or self.me.admin):
                continue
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

    def keys(self, login: str) -> list[int]:
        """The ids of its SSH keys."""
        return [data.id for data in self.api.every(IdReply, route("users", login, "keys"))]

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

    def one_repo(self, org: str) -> Repo | None:
        query = {"page": 1, "limit": 1}
        found = self.api.page(RepoReply, route("orgs", org, "repos"), params=query)
        return wire.repo(found[0]) if found else None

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

    def review_requests_block(self, repo: str) -> bool:
        return any(r.others.get("block_on_official_review_requests") for r in self.rules(repo))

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
        return self._ref(repo, f"heads/{branch}")

    def has_tag(self, repo: str, name: str) -> bool:
        return self._ref(repo, f"tags/{name}") is not None

    def _ref(self, repo: str, name: str) -> str | None:
        path = in_repo(repo, "git", "refs", *name.split("/"))
        reply = self.http.send("GET", path, allow=[404])
        found = self.http.decode(reply) if reply.is_success else []
        # It lists the refs that start so, and gives an exact match alone as an object.
        listed = found if isinstance(found, list) else [found]
        refs = self.api.check_all(replies.RefReply, listed, path)
        return next((ref.object.sha for ref in refs if ref.ref == f"refs/{name}"), None)

    def contains(self, repo: str, tip: str, commit: str) -> bool:
        path = in_repo(repo, "commits")
        lean = dict.fromkeys(("stat", "verification", "files"), "false")
        query = {"sha": commit, "not": tip, "limit": "1", **lean}
        # 404 for a commit that the repo no longer has.
        reply = self.http.send("GET", path, params=query, allow=[404])
        return reply.is_success and not self.api.check_all(
            replies.ShaReply, self.http.decode(reply), path
        )

    def under_rules(self, repo: str, branches: Collection[str]) -> set[str]:
        rules = self.rules(repo)
        return {branch for branch in branches if any(rule.covers(branch) for rule in rules)}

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


def _date(reply: httpx.Response) -> datetime | None:
    date = parsedate_tz(reply.headers.get("Date"))
    return datetime.fromtimestamp(mktime_tz(date), UTC) if date else None
