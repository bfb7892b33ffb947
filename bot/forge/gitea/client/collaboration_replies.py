"""The replies that only `Collaboration` reads, and their values."""

from datetime import datetime

from pydantic import Field

from bot.forge.collaboration import Contribution, Issue, Label, PullWithText, RepoAccess
from bot.forge.gitea.client import wire
from bot.forge.gitea.client.replies import (
    IdReply,
    NumberReply,
    PullReply,
    RemarkReply,
    ReplyModel,
    ReviewReply,
    RightsReply,
    UserReply,
)
from bot.forge.values import User


def author_of(data: UserReply | None, imported_as: str = "") -> User | None:
    """A deleted account and Actions have ids below 1. Imported text is put on the importer."""
    return wire.user(data) if data and data.id > 0 and not imported_as else None


class TrackerReply(ReplyModel):
    external_tracker_url: str


class AccessReply(ReplyModel):
    permissions: RightsReply
    has_issues: bool
    external_tracker: TrackerReply | None = None

    def value(self) -> RepoAccess:
        tracker = self.external_tracker.external_tracker_url if self.external_tracker else None
        return RepoAccess(self.permissions.push, self.has_issues and tracker is None, tracker)


class PullTextReply(PullReply):
    body: str
    is_locked: bool

    def value(self) -> PullWithText:
        return PullWithText(**vars(wire.pull(self)), body=self.body, locked=self.is_locked)


class LabelReply(IdReply):
    name: str
    description: str
    exclusive: bool
    is_archived: bool = False

    def value(self) -> Label:
        scope, _, rest = self.name.rpartition("/")
        exclusive = self.exclusive and scope and rest
        return Label(
            self.id, self.name, self.description, scope if exclusive else None, self.is_archived
        )


class ContributionReply(RemarkReply):
    updated_at: datetime
    original_author: str = ""

    def value(self) -> Contribution:
        author, at = author_of(self.user, self.original_author), self.created_at
        return Contribution(author, at, self.body, "comment", edited=self.updated_at > at)


class OnLineReply(RemarkReply):
    path: str
    # One of the two is 0.
    position: int
    original_position: int


class WholeReviewReply(ReviewReply):
    # It counts for the branch's rule, in which a request for changes can block a merge.
    official: bool
    html_url: str


class WholeIssueReply(ContributionReply, NumberReply):
    title: str
    state: str
    is_locked: bool
    labels: list[LabelReply] | None
    html_url: str
    pull_request: ReplyModel | None = None

    def issue(self) -> Issue:
        return Issue(
            number=self.number,
            title=self.title,
            body=self.body,
            author=author_of(self.user, self.original_author),
            open=self.state == "open",
            locked=self.is_locked,
            labels=tuple(label.value() for label in self.labels or ()),
            url=self.html_url,
            at=self.created_at,
            is_pull=self.pull_request is not None,
        )


class CheckReply(IdReply):
    context: str
    state: str = Field(alias="status")
    description: str
    target_url: str
