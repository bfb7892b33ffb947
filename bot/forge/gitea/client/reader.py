"""Everything that the bot reads from the forge. A preview is handed only this, so cannot write."""

from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import httpx

from bot.forge.errors import ForgeError
from bot.forge.gitea.client import accounts, wire
from bot.forge.gitea.client.shapes import checking_shapes
from bot.forge.gitea.client.transport import StrangeReplyError, Transport, route
from bot.forge.gitea.values import Hook, OAuthApplication, Rule, TagRule, Team, TreeEntry
from bot.forge.values import Branch, Comment, ForgeToken, Level, Pull, Repo, Review, Status, User

_WORKFLOW_FOLDERS = (".forgejo", ".gitea", ".github")


def in_repo(repo: str, *parts: str | int) -> str:
    return route("repos", *repo.split("/", 1), *parts)


@checking_shapes
class ForgeReader:
    """Repos are named `owner/name` throughout."""

    def __init__(self, transport: Transport) -> None:
        self.http = transport

    @cached_property
    def version(self) -> str:
        try:
            data = self.http.find("/version")
        except StrangeReplyError:
            data = None
        if data is None or "version" not in data:
            raise ForgeError(
                f"there is no Gitea or Forgejo API at {self.http.url}; check POLICYBOT_FORGE_URL"
            )
        return str(data["version"])

    @property
    def flavour(self) -> wire.Flavour:
        return wire.flavour_of(self.version)

    @cached_property
    def me(self) -> User:
        return wire.user(self.http.json("GET", "/user"))

    def user(self, login: str) -> User | None:
        data = self.http.find(route("users", login))
        return data and wire.user(data)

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
        reply = self.http.send("GET", route("users", login), allow=(301, 307, 404))
        if reply.is_success:
            yield wire.user(self.http.decode(reply))
        elif reply.next_request:
            yield from filter(None, [self.user(reply.next_request.url.path.rpartition("/")[2])])

    def _searched(self, user_id: int) -> Iterator[User]:
        reply = self.http.send("GET", "/users/search", params={"uid": user_id}, allow=[404])
        if reply.is_success:
            yield from map(wire.user, self.http.decode(reply)["data"])
        else:
            yield from self.users()

    def _on_its_repos(self, user_id: int) -> Iterator[User]:
        for data in self.http.all("/repos/search", {"uid": user_id}, under="data"):
            if data["owner"]["id"] == user_id:
                # The id may be an org's by now, which is no account.
                if not self.has_org(data["owner"]["login"]):
                    yield from self._last_called(data["owner"]["login"])
                return
            yield from self.collaborators(data["full_name"])
            if self.has_org(data["owner"]["login"]):
                for team in self.repo_teams(data["full_name"]):
                    yield from self.team_members(team.id)

    def users(self) -> list[User]:
        return [wire.user(data) for data in self.http.all("/admin/users")]

    def tokens(self, login: str) -> list[ForgeToken]:
        path, options = accounts.tokens_of(self, login)
        found = self.http.all(path, **options)
        return [ForgeToken(data["id"], data["name"]) for data in found]

    def reachable(self, login: str) -> list[tuple[Repo, Level]]:
        """The repos that an account owns or reaches, directly or through a team."""
        found = self.http.all("/user/repos", sudo=login)
        return [(wire.repo(data), wire.reach(data)) for data in found]

    def shared_with(self, user_id: int) -> set[int]:
        """The ids of the private repos that an account reaches. Works while it is locked."""
        found = self.http.all("/repos/search", {"uid": user_id}, under="data")
        return {data["id"] for data in found}

    def readable(self, org: str, login: str) -> set[int]:
        """The ids of the org's repos of which an account sees any part, if only the issues."""
        try:
            return {data["id"] for data in self.http.all(route("orgs", org, "repos"), sudo=login)}
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
        # A private org is hidden from a collaborator who is not a member.
        return {repo.id for repo, _ in self.reachable(login)}

    def applications(self) -> list[OAuthApplication]:
        return [
            OAuthApplication(
                data["id"], data["name"], data["client_id"], tuple(data["redirect_uris"])
            )
            for data in self.http.all("/user/applications/oauth2")
        ]

    def web_url(self, repo: str) -> str:
        return str(self.http.json("GET", in_repo(repo))["html_url"])

    def blob(self, repo: str, blob_id: str) -> bytes:
        """Not by commit and path: there the forge prefers a branch named like the commit."""
        data = self.http.json("GET", in_repo(repo, "git", "blobs", blob_id))
        return b64decode(data["content"]) if data["size"] else b""

    def has_org(self, org: str) -> bool:
        return self.http.find(route("orgs", org)) is not None

    def repo(self, repo: str) -> Repo | None:
        data = self.http.find(in_repo(repo))
        return data and wire.repo(data)

    def repo_by_id(self, repo_id: int) -> Repo | None:
        data = self.http.find(route("repositories", repo_id))
        return data and wire.repo(data)

    def repos(self, org: str) -> list[Repo]:
        found = self.http.pages(route("orgs", org, "repos"))
        return [wire.repo(data, _date(reply)) for data, reply in found]

    def collaborators(self, repo: str) -> list[User]:
        return [wire.user(data) for data in self.http.all(in_repo(repo, "collaborators"))]

    def level(self, repo: str, login: str) -> Level:
        data = self.http.json("GET", in_repo(repo, "collaborators", login, "permission"))
        return wire.level(data["permission"])

    def is_collaborator(self, repo: str, login: str) -> bool:
        reply = self.http.send("GET", in_repo(repo, "collaborators", login), allow=[404])
        return {204: True, 404: False}[reply.status_code]

    def teams(self, org: str) -> list[Team]:
        return [
            wire.team(data, self.flavour) for data in self.http.all(route("orgs", org, "teams"))
        ]

    def repo_teams(self, repo: str) -> list[Team]:
        return [wire.team(data, self.flavour) for data in self.http.unpaged(in_repo(repo, "teams"))]

    def team_members(self, team_id: int) -> list[User]:
        return [wire.user(data) for data in self.http.all(route("teams", team_id, "members"))]

    def team_repos(self, team_id: int) -> set[int]:
        return {data["id"] for data in self.http.all(route("teams", team_id, "repos"))}

    def rules(self, repo: str) -> list[Rule]:
        found = self.http.unpaged(in_repo(repo, "branch_protections"))
        return [wire.rule(data, self.flavour) for data in found]

    def tag_rules(self, repo: str) -> list[TagRule]:
        return [wire.tag_rule(data) for data in self.http.unpaged(in_repo(repo, "tag_protections"))]

    def protected_branches(self, repo: str) -> list[str]:
        found = self.http.all(in_repo(repo, "branches"))
        return [data["name"] for data in found if data["protected"]]

    def has_workflows(self, repo: str, branch: str) -> bool:
        tops = [entry for entry in self.tree(repo, branch) if entry.path in _WORKFLOW_FOLDERS]
        return any(self.has_path(repo, branch, f"{top.path}/workflows") for top in tops)

    def tip_in_git(self, repo: str, branch: str) -> str | None:
        """A first commit that was cut off is in git, while `branch` says that there is none."""
        path = in_repo(repo, "git", "refs", "heads", *branch.split("/"))
        reply = self.http.send("GET", path, allow=[404])
        found = self.http.decode(reply) if reply.is_success else []
        # It lists the refs that start so, and gives an exact match alone as an object.
        refs = found if isinstance(found, list) else [found]
        return next((r["object"]["sha"] for r in refs if r["ref"] == f"refs/heads/{branch}"), None)

    def branch(self, repo: str, name: str) -> Branch | None:
        data = self.http.find(in_repo(repo, "branches", *name.split("/")))
        return data and Branch(
            data["commit"]["id"], data["effective_branch_protection_name"] or None
        )

    def tree(self, repo: str, tree_id: str, *, recursive: bool = False) -> list[TreeEntry]:
        entries: list[TreeEntry] = []
        page = 0
        while True:
            page += 1
            query = {"page": page, "recursive": str(recursive).lower()}
            data = self.http.json("GET", in_repo(repo, "git", "trees", tree_id), params=query)
            batch = data["tree"] or []
            entries += [TreeEntry(item["path"], item["sha"], item["mode"]) for item in batch]
            if not batch or len(entries) >= data["total_count"]:
                return entries

    def hooks(self, repo: str) -> list[Hook]:
        return [
            Hook(
                data["id"], data["config"].get("url", ""), data["active"], frozenset(data["events"])
            )
            for data in self.http.all(in_repo(repo, "hooks"))
        ]

    def pull(self, repo: str, number: int) -> Pull | None:
        data = self.http.find(in_repo(repo, "pulls", number))
        return data and wire.pull(data)

    def open_pulls(self, repo: str) -> list[Pull]:
        found = self.http.all(in_repo(repo, "pulls"), {"state": "open"})
        return [wire.pull(data) for data in found if data]

    def latest_pulls(self, repo: str, state: str, *, sudo: str) -> list[Pull]:
        query = {"state": state, "page": 1, "limit": 50}
        found = self.http.json("GET", in_repo(repo, "pulls"), params=query, sudo=sudo)
        return [wire.pull(data) for data in found or () if data]

    def issue(self, repo: str, number: int) -> tuple[Comment, bool] | None:
        """Its opening text, and whether it is open."""
        data = self.http.find(in_repo(repo, "issues", number))
        return data and (wire.comment(data), data["state"] == "open")

    def has_path(self, repo: str, branch: str, path: str) -> bool:
        where = in_repo(repo, "contents", *path.split("/"))
        return self.http.send("GET", where, params={"ref": branch}, allow=[404]).is_success

    def pull_merged_as(self, repo: str, commit: str) -> Pull | None:
        data = self.http.find(in_repo(repo, "commits", commit, "pull"))
        return data and wire.pull(data)

    def reviews(self, repo: str, number: int) -> list[Review]:
        """Approvals and requests for changes. A mere comment leaves a reviewer's verdict alone."""
        verdicts = [
            data
            for data in self.http.all(in_repo(repo, "pulls", number, "reviews"))
            if data["state"] in ("APPROVED", "REQUEST_CHANGES") and data["user"]
        ]
        submitted = {}
        # A review is dated from when its draft began. Only the timeline says when it was given.
        if any(data["updated_at"] != data["submitted_at"] for data in verdicts):
            submitted = {e["review_id"]: _time(e) for e in self._events(repo, number, "review")}
        return [replace(r, at=submitted.get(r.id, r.at)) for r in map(wire.review, verdicts)]

    def retargeted_at(self, repo: str, number: int) -> datetime | None:
        """When the pull request's base was last changed."""
        return max(map(_time, self._events(repo, number, "change_target_branch")), default=None)

    def _events(self, repo: str, number: int, kind: str) -> list[Any]:
        """Oldest first."""
        # Unpaged: the count that comes with a page of the timeline is only that page's.
        events = self.http.unpaged(in_repo(repo, "issues", number, "timeline"))
        return sorted((event for event in events if event and event["type"] == kind), key=_time)

    def statuses(self, repo: str, commit: str) -> list[Status]:
        """Oldest first."""
        found = self.http.all(
            in_repo(repo, "commits", commit, "statuses"), {"sort": "highestindex"}
        )
        return sorted(map(wire.status, found), key=lambda status: status.id)

    def comments(self, repo: str, number: int) -> list[Comment]:
        # Unpaged: the forge ignores paging here.
        found = self.http.unpaged(in_repo(repo, "issues", number, "comments"))
        return [wire.comment(data) for data in found]


def _date(reply: httpx.Response) -> datetime | None:
    return parsedate_to_datetime(reply.headers["Date"]) if "Date" in reply.headers else None


def _time(event: Any) -> datetime:
    return datetime.fromisoformat(event["created_at"])
