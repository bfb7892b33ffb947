"""`Collaboration` on Gitea."""

import time
from collections.abc import Generator, Sequence
from contextlib import suppress

from bot.forge.collaboration import (
    CheckResult,
    Contribution,
    LineComment,
    Listed,
    PullWithText,
    SentReview,
)
from bot.forge.errors import ForgeError, NotAsWrittenError
from bot.forge.gitea.client.collaboration_replies import (
    CheckReply,
    OnLineReply,
    PullTextReply,
    WholeReviewReply,
    author_of,
)
from bot.forge.gitea.client.issues import GiteaIssues
from bot.forge.gitea.client.pull_reader import SENT, in_repo
from bot.forge.gitea.client.replies import RefReply
from bot.forge.gitea.client.transport import PAGE_SIZE, StrangeReplyError
from bot.forge.values import Pull, User

# In seconds. The forge moves a pull request's ref from a queue, a moment after the push.
_WAITS_FOR_THE_REF = (0.2, 0.3, 0.5, 1, 1, 2)


class GiteaCollaboration(GiteaIssues):
    def pulls(self, repo: str, state: Listed, page: int) -> tuple[list[PullWithText], bool]:
        query: dict[str, str | int] = {"state": state, "limit": PAGE_SIZE}
        found, more = self._page(PullTextReply, in_repo(repo, "pulls"), query, page)
        return [data.value() for data in found], more

    def pulls_from(self, repo: str, branch: str, author: User) -> list[PullWithText]:
        query = {"state": "open", "poster": author.login}
        found = self._api.every(PullTextReply, in_repo(repo, "pulls"), query, sudo=self._sudo)
        return [
            pull
            for pull in map(PullTextReply.value, found)
            if (pull.author.id, pull.head_repo, pull.head_branch) == (author.id, repo, branch)
        ]

    def pull(self, repo: str, number: int) -> PullWithText | None:
        data = self._find(PullTextReply, in_repo(repo, "pulls", number))
        return data.value() if data else None

    def diff_commit(self, repo: str, pull: Pull) -> str:
        """The ref stays behind for good if the branch moved while the pull request was closed."""
        commit = self._pull_ref(repo, pull.number)
        for wait in _WAITS_FOR_THE_REF:
            if commit == pull.head or not (pull.open and pull.head):
                break
            time.sleep(wait)
            commit = self._pull_ref(repo, pull.number)
        return commit

    def _pull_ref(self, repo: str, number: int) -> str:
        path = in_repo(repo, "git", "refs", "pull", number, "head")
        found = self._http.json("GET", path, sudo=self._sudo)
        refs = self._api.check_all(RefReply, found if isinstance(found, list) else [found], path)
        for ref in refs:
            if ref.ref == f"refs/pull/{number}/head":
                return ref.object.sha
        raise StrangeReplyError(self._http.url, path)

    def diff(self, repo: str, number: int) -> Generator[bytes, None, None]:
        return self._http.download(in_repo(repo, "pulls", f"{number}.diff"), sudo=self._sudo)

    def pull_thread(self, repo: str, number: int) -> list[Contribution]:
        sent = [data for data in self._reviews(repo, number) if data.state in SENT]
        found = self.issue_thread(repo, number)
        for review in sent:
            at, kind = review.submitted_at, SENT[review.state]
            if review.body or kind != "review":
                found.append(
                    Contribution(
                        author_of(review.user),
                        at,
                        review.body,
                        kind,
                        commit=review.commit_id or None,
                        dismissed=review.dismissed,
                    )
                )
            if review.comments_count:
                path = in_repo(repo, "pulls", number, "reviews", review.id, "comments")
                # An answer to a comment on a line is kept with the review that it answers.
                found += [
                    Contribution(
                        author_of(data.user),
                        max(at, data.created_at),
                        data.body,
                        "line_comment",
                        file=data.path,
                        line=data.position or data.original_position,
                        side="new" if data.position else "old",
                    )
                    for data in sorted(
                        self._api.page(OnLineReply, path, sudo=self._sudo),
                        key=lambda data: (data.path, data.position, data.original_position),
                    )
                ]
        return sorted(found, key=lambda each: each.at)

    def checks(self, repo: str, commit: str) -> list[CheckResult]:
        path, query = in_repo(repo, "commits", commit, "statuses"), {"sort": "highestindex"}
        found = self._api.every(CheckReply, path, query, sudo=self._sudo)
        latest = {data.context: data for data in sorted(found, key=lambda data: data.id)}
        return [
            CheckResult(d.context, d.state, d.description, d.target_url) for d in latest.values()
        ]

    def open_pull(self, repo: str, head: str, base: str, title: str, body: str) -> PullWithText:
        fields = {"head": head, "base": base, "title": title, "body": body}
        return self._write(PullTextReply, "POST", in_repo(repo, "pulls"), **fields).value()

    def edit_pull(self, repo: str, number: int, title: str | None, body: str | None) -> None:
        fields = {key: text for key, text in (("title", title), ("body", body)) if text is not None}
        self._write(PullTextReply, "PATCH", in_repo(repo, "pulls", number), **fields)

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
        path = in_repo(repo, "pulls", pull.number, "reviews")
        comments = [
            {"path": line.file, "body": line.text, f"{line.side}_position": line.line}
            for line in lines
        ]

        def send(event: str) -> WholeReviewReply:
            # Comments on lines are put into the account's one draft, which is then sent whole.
            self._delete_drafts(repo, pull.number, reviewer)
            fields = {"event": event, "body": body, "commit_id": commit, "comments": comments}
            try:
                return self._write(WholeReviewReply, "POST", path, **fields)
            except ForgeError:
                with suppress(ForgeError):
                    self._delete_drafts(repo, pull.number, reviewer)
                raise

        # The forge refuses an author's verdict. A writer's is official on a branch with no list
        # of reviewers, and stays so when the pull request is given another base.
        as_verdict = (
            as_verdict and pull.author.id != reviewer.id and not self.access(repo).can_write
        )
        sent = send("REQUEST_CHANGES" if as_verdict else "COMMENT")
        if as_verdict and sent.official:
            # Someone has put the reader on the rule's list of reviewers.
            self._http.send("DELETE", f"{path}/{sent.id}", allow=[404], sudo=self._sudo)
            sent, as_verdict = send("COMMENT"), False
        if sent.state not in SENT or sent.comments_count < len(lines):
            raise NotAsWrittenError
        return SentReview(sent.html_url, as_verdict)

    def _reviews(self, repo: str, number: int) -> list[WholeReviewReply]:
        path = in_repo(repo, "pulls", number, "reviews")
        return self._api.every(WholeReviewReply, path, sudo=self._sudo)

    def _delete_drafts(self, repo: str, number: int, reviewer: User) -> None:
        for data in self._reviews(repo, number):
            if data.state == "PENDING" and data.user and data.user.id == reviewer.id:
                path = in_repo(repo, "pulls", number, "reviews", data.id)
                self._http.send("DELETE", path, allow=[404], sudo=self._sudo)
