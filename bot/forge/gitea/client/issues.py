"""The part of `Collaboration` on Gitea that is about issues, with the requests that both use."""

from collections.abc import Collection, Mapping
from typing import Any

from bot.forge.collaboration import Contribution, Issue, Label, Listed, RepoAccess
from bot.forge.gitea.client.api import M
from bot.forge.gitea.client.collaboration_replies import (
    AccessReply,
    ContributionReply,
    LabelReply,
    WholeIssueReply,
)
from bot.forge.gitea.client.pull_reader import PullReader, in_repo
from bot.forge.gitea.client.transport import route

ISSUES_ON_A_PAGE = 30
_MOST_PAGES_SKIPPED = 10


class GiteaIssues:
    def __init__(self, forge: PullReader, sudo: str | None = None) -> None:
        """As the account `sudo`, or else as the one whose token `forge` holds."""
        self._http, self._api, self._sudo = forge.http, forge.api, sudo

    def access(self, repo: str) -> RepoAccess:
        return self._api.get(AccessReply, in_repo(repo), sudo=self._sudo).value()

    def comment(self, repo: str, number: int, body: str) -> None:
        self._write(
            ContributionReply, "POST", in_repo(repo, "issues", number, "comments"), body=body
        )

    def issues(
        self, repo: str, state: Listed, labels: Collection[Label], page: int
    ) -> tuple[list[Issue], int | None]:
        """The forge filters by the repo's own labels alone, and passes over any other name."""
        query: dict[str, str | int] = {"state": state, "type": "issues", "limit": ISSUES_ON_A_PAGE}
        if names := [label.name for label in labels if "," not in label.name]:
            query["labels"] = ",".join(names)
        wanted = {label.name for label in labels}
        for current in range(page, page + _MOST_PAGES_SKIPPED):
            listed, more = self._page(WholeIssueReply, in_repo(repo, "issues"), query, current)
            found = [
                issue
                for issue in map(WholeIssueReply.issue, listed)
                if wanted <= {label.name for label in issue.labels}
            ]
            if found or not more:
                break
        return found, current + 1 if more else None

    def issue(self, repo: str, number: int) -> Issue | None:
        data = self._find(WholeIssueReply, in_repo(repo, "issues", number))
        return data.issue() if data else None

    def issue_thread(self, repo: str, number: int) -> list[Contribution]:
        # Unpaged: the forge ignores paging here.
        path = in_repo(repo, "issues", number, "comments")
        return [data.value() for data in self._api.page(ContributionReply, path, sudo=self._sudo)]

    def labels(self, repo: str) -> list[Label]:
        paths = in_repo(repo, "labels"), route("orgs", repo.partition("/")[0], "labels")
        return [
            data.value()
            for path in paths
            for data in self._api.every(LabelReply, path, sudo=self._sudo)
        ]

    def open_issue(self, repo: str, title: str, body: str) -> Issue:
        path = in_repo(repo, "issues")
        return self._write(WholeIssueReply, "POST", path, title=title, body=body).issue()

    def add_labels(self, repo: str, number: int, labels: Collection[Label]) -> None:
        body = {"labels": [label.id for label in labels]}
        self._http.send("POST", in_repo(repo, "issues", number, "labels"), body, sudo=self._sudo)

    def remove_label(self, repo: str, number: int, label: Label) -> None:
        path = in_repo(repo, "issues", number, "labels", label.id)
        self._http.send("DELETE", path, sudo=self._sudo)

    def set_open(self, repo: str, number: int, is_open: bool) -> None:
        state = "open" if is_open else "closed"
        self._write(WholeIssueReply, "PATCH", in_repo(repo, "issues", number), state=state)

    def _find(self, model: type[M], path: str) -> M | None:
        data = self._http.find(path, sudo=self._sudo)
        return None if data is None else self._api.check(model, data, path)

    def _page(
        self, model: type[M], path: str, query: Mapping[str, str | int], page: int
    ) -> tuple[list[M], bool]:
        """With whether another follows. The forge may cap a page below the size asked for."""
        reply = self._http.send("GET", path, params={**query, "page": page}, sudo=self._sudo)
        return self._api.check_all(model, self._http.decode(reply), path), "next" in reply.links

    def _write(self, model: type[M], method: str, path: str, /, **fields: Any) -> M:
        return self._api.call(model, method, path, fields, sudo=self._sudo)
