"""The parts of Gitea's replies that the client reads, under Gitea's names.

A field has a default only where Gitea or Forgejo leaves it out. Go writes an empty list as null.
"""

from datetime import datetime

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field


class ReplyModel(BaseModel):
    # Most commands read few of these.
    model_config = ConfigDict(defer_build=True)


class IdReply(ReplyModel):
    id: int


class NumberReply(ReplyModel):
    number: int


class ShaReply(ReplyModel):
    sha: str


class VersionReply(ReplyModel):
    version: str


class SettingsReply(ReplyModel):
    http_git_disabled: bool
    forks_disabled: bool = False


class NameReply(IdReply):
    login: str


class UserReply(NameReply):
    email: str
    is_admin: bool
    prohibit_login: bool
    restricted: bool
    active: bool
    created: datetime
    # The start of 1970 if it has never signed in, and of the year 1 if the caller is not told.
    last_login: datetime | None = None


class UserSearchReply(ReplyModel):
    data: list[UserReply]


class SignInNameReply(NameReply):
    login_name: str
    # Only Forgejo, from version 8, shows both.
    pronouns: str | None = None
    source_id: int | None = None


class TokenReply(IdReply):
    name: str


class OwnTokenReply(ReplyModel):
    token_last_eight: str
    scopes: list[str]


class NewTokenReply(ReplyModel):
    sha1: str


class ApplicationReply(IdReply):
    name: str
    client_id: str
    redirect_uris: list[str]


class NewApplicationReply(ApplicationReply):
    client_secret: str


class FullNameReply(ReplyModel):
    full_name: str


class RightsReply(ReplyModel):
    admin: bool
    push: bool
    pull: bool


class OwnerReply(NameReply):
    visibility: str = "public"


class RepoReply(IdReply, FullNameReply):
    owner: OwnerReply
    name: str
    html_url: str
    default_branch: str
    description: str
    private: bool
    empty: bool
    archived: bool
    mirror: bool
    parent: FullNameReply | None = None
    autodetect_manual_merge: bool = False
    created_at: datetime
    updated_at: datetime
    has_pull_requests: bool
    has_actions: bool = False
    object_format_name: str = "sha1"


class ReachedRepoReply(RepoReply):
    permissions: RightsReply


class PermissionReply(ReplyModel):
    permission: str


class TeamReply(IdReply, PermissionReply):
    name: str
    units_map: dict[str, str] | None = None
    includes_all_repositories: bool


class RuleReply(ReplyModel):
    # The other settings are kept, so that a copy of the rule has them too.
    model_config = ConfigDict(extra="allow")

    rule_name: str
    priority: int | None = None
    created_at: datetime
    enable_push: bool
    push_whitelist_deploy_keys: bool
    enable_status_check: bool
    status_check_contexts: list[str] | None
    protected_file_patterns: str
    unprotected_file_patterns: str
    enable_push_whitelist: bool
    push_whitelist_usernames: list[str] | None
    push_whitelist_teams: list[str] | None
    enable_merge_whitelist: bool
    merge_whitelist_usernames: list[str] | None
    merge_whitelist_teams: list[str] | None
    enable_approvals_whitelist: bool
    approvals_whitelist_username: list[str] | None
    approvals_whitelist_teams: list[str] | None
    # Gitea's name, and Forgejo's.
    block_admin_merge_override: bool = False
    apply_to_admins: bool = False


class TagRuleReply(IdReply):
    name_pattern: str
    whitelist_usernames: list[str] | None
    whitelist_teams: list[str] | None


class BranchCommitReply(ReplyModel):
    id: str


class BranchReply(ReplyModel):
    name: str
    commit: BranchCommitReply
    protected: bool
    effective_branch_protection_name: str


class RefReply(ReplyModel):
    ref: str
    object: ShaReply


class FileReply(ShaReply):
    path: str


class TreeEntryReply(FileReply):
    mode: str


class TreeReply(ReplyModel):
    tree: list[TreeEntryReply] | None
    total_count: int


class BlobReply(ReplyModel):
    size: int
    content: Base64Bytes | None = None


class CommitReply(ReplyModel):
    commit: ShaReply
    files: list[FileReply | None]


class HookReply(IdReply):
    config: dict[str, str]
    active: bool
    events: list[str]


class HeadReply(ShaReply):
    label: str
    repo: FullNameReply | None = None


class BaseReply(ShaReply):
    ref: str
    repo: RepoReply | None = None


class PullReply(NumberReply):
    title: str
    user: UserReply
    base: BaseReply
    head: HeadReply
    state: str
    html_url: str
    merge_base: str
    merged: bool
    merge_commit_sha: str | None
    merged_by: UserReply | None
    merged_at: datetime | None
    draft: bool = False
    # Those who have answered are listed too.
    requested_reviewers: list[NameReply | None] | None = None


class ReviewReply(IdReply):
    # None for a request to a team.
    user: UserReply | None
    state: str
    body: str
    comments_count: int
    dismissed: bool
    commit_id: str
    submitted_at: datetime
    updated_at: datetime


class RemarkReply(ReplyModel):
    user: UserReply | None
    body: str
    created_at: datetime


class LineCommentReply(RemarkReply):
    path: str
    position: int


class EventReply(ReplyModel):
    type: str
    created_at: datetime
    review_id: int = 0
    user: IdReply | None = None
    # Of a request for a review. None if it went to a team.
    assignee: IdReply | None = None
    removed_assignee: bool = False
    # Of a push: JSON that lists its commits.
    body: str = ""


class StatusReply(IdReply):
    creator: IdReply | None = None
    context: str
    state: str = Field(alias="status")
    description: str
    created_at: datetime


class CommentReply(IdReply):
    user: NameReply
    body: str
    created_at: datetime


class IssueReply(CommentReply):
    state: str
