"""The forge's replies and requests, to and from the bot's values, in both dialects."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, Literal

from bot.forge.gitea.client import replies
from bot.forge.gitea.values import Allowlist, Rule, TagRule, Team
from bot.forge.values import Audience, Comment, Level, Pull, Repo, Review, Status, User

Flavour = Literal["gitea", "forgejo"]

# The forge stamps a repo in whole seconds, from a queue that runs after the push.
_SETTLING = timedelta(seconds=2)
_AUDIENCES: dict[str, Audience] = {"limited": "signed in", "private": "members"}

_BINDS_ADMINS = {"gitea": "block_admin_merge_override", "forgejo": "apply_to_admins"}
_ALLOWLISTS = {
    "push": ("enable_push_whitelist", "push_whitelist_usernames", "push_whitelist_teams"),
    "merge": ("enable_merge_whitelist", "merge_whitelist_usernames", "merge_whitelist_teams"),
    "approve": (
        "enable_approvals_whitelist",
        "approvals_whitelist_username",  # Singular: the plural is silently ignored.
        "approvals_whitelist_teams",
    ),
}
_PLAIN = {
    "can_push": "enable_push",
    "deploy_keys": "push_whitelist_deploy_keys",
    "requires_checks": "enable_status_check",
    "protected_files": "protected_file_patterns",
    "unprotected_files": "unprotected_file_patterns",
}
_NOT_SETTINGS = ("branch_name", "updated_at")


def flavour_of(version: str) -> Flavour:
    """Forgejo reports the Gitea version that it is compatible with, as in 16.0.4+gitea-1.22.0."""
    return "forgejo" if "gitea-" in version else "gitea"


def level(name: str | None) -> Level:
    levels: dict[str | None, Level] = {
        "read": "read",
        "write": "write",
        "admin": "admin",
        "owner": "admin",
    }
    return levels.get(name, "none")


def reach(data: replies.ReachedRepoReply) -> Level:
    rights = data.permissions
    return "admin" if rights.admin else "write" if rights.push else "read"


def user(data: replies.UserReply) -> User:
    """Only a site admin and the account itself are told its state. To others it reads inactive."""
    hidden = data.last_login is not None and data.last_login.year == 1
    flags = data.is_admin, data.prohibit_login, data.restricted, data.active or hidden
    return User(data.id, data.login, data.email, *flags, _seconds(data.created), hidden)


def repo(data: replies.RepoReply, now: datetime | None = None) -> Repo:
    settled = now and now - data.updated_at >= _SETTLING
    return Repo(
        id=data.id,
        owner=data.owner.login,
        name=data.name,
        default_branch=data.default_branch,
        description=data.description,
        private=data.private,
        empty=data.empty,
        archived=data.archived,
        mirror=data.mirror,
        fork_of=data.parent.full_name if data.parent else None,
        detects_manual_merges=data.autodetect_manual_merge,
        stamp=data.updated_at.isoformat() if settled else None,
        created=_seconds(data.created_at),
        has_pulls=data.has_pull_requests,
        sha256=data.object_format_name == "sha256",
        runs_workflows=data.has_actions,
        audience=None if data.private else _AUDIENCES.get(data.owner.visibility, "anyone"),
    )


def team(data: replies.TeamReply, flavour: Flavour) -> Team:
    # A team made of units reads "none" as a whole; what counts is its right on the code.
    whole = level(data.permission)
    code = level((data.units_map or {}).get("repo.code"))
    held = whole if whole == "admin" else code
    # Forgejo shows a member's effective level, units included.
    shown = held if flavour == "forgejo" and whole == "none" else whole
    return Team(data.id, data.name, held, data.includes_all_repositories, shown)


def rule(data: replies.RuleReply, flavour: Flavour) -> Rule:
    fields: dict[str, Any] = {name: getattr(data, key) for name, key in _PLAIN.items()}
    for name, (enabled, users, teams) in _ALLOWLISTS.items():
        fields[name] = Allowlist(
            getattr(data, enabled), _lowered(getattr(data, users)), _lowered(getattr(data, teams))
        )
    return Rule(
        name=data.rule_name,
        checks=frozenset(data.status_check_contexts or ()),
        binds_admins=getattr(data, _BINDS_ADMINS[flavour]),
        priority=data.priority,
        created=_seconds(data.created_at),
        others={k: v for k, v in (data.model_extra or {}).items() if k not in _NOT_SETTINGS},
        **fields,
    )


def rule_body(wanted: Rule, flavour: Flavour) -> dict[str, Any]:
    """Every list is sent in full, which also drops entries that the forge hides from readers."""
    body = {key: getattr(wanted, name) for name, key in _PLAIN.items()}
    for name, (enabled, users, teams) in _ALLOWLISTS.items():
        listed: Allowlist = getattr(wanted, name)
        body |= {enabled: listed.enabled, users: sorted(listed.users), teams: sorted(listed.teams)}
    body["status_check_contexts"] = sorted(wanted.checks)
    body[_BINDS_ADMINS[flavour]] = wanted.binds_admins
    if flavour == "forgejo":
        return {
            key: value for key, value in wanted.others.items() if "force_push" not in key
        } | body
    if wanted.priority is not None:
        body["priority"] = wanted.priority
    return {**wanted.others, **body}


def tag_rule(data: replies.TagRuleReply) -> TagRule:
    users, teams = _lowered(data.whitelist_usernames), _lowered(data.whitelist_teams)
    return TagRule(data.name_pattern, Allowlist(True, users, teams), data.id)


def tag_rule_body(wanted: TagRule) -> dict[str, Any]:
    return {
        "name_pattern": wanted.pattern,
        "whitelist_usernames": sorted(wanted.allowed.users),
        "whitelist_teams": sorted(wanted.allowed.teams),
    }


def pull(data: replies.PullReply) -> Pull:
    head, merged = data.head, data.merged
    return Pull(
        number=data.number,
        title=data.title,
        author=user(data.user),
        base=data.base.ref,
        head=head.sha,
        head_branch=head.label,
        head_repo=head.repo.full_name if head.repo else None,
        open=data.state == "open",
        url=data.html_url,
        merge_base=data.merge_base,
        merge_commit=data.merge_commit_sha if merged else None,
        merged_by=user(data.merged_by) if merged and data.merged_by else None,
        merged_at=data.merged_at if merged else None,
        repo=repo(data.base.repo) if data.base.repo else None,
        base_commit=data.base.sha,
        draft=data.draft,
        reviewers=_lowered(each.login for each in data.requested_reviewers or () if each),
    )


def review(data: replies.ReviewReply) -> Review:
    assert data.user
    return Review(
        id=data.id,
        reviewer=user(data.user),
        approves=data.state == "APPROVED",
        dismissed=data.dismissed,
        commit=data.commit_id,
        at=data.submitted_at,
    )


def status(data: replies.StatusReply) -> Status:
    return Status(
        id=data.id,
        creator=data.creator.id if data.creator else 0,
        context=data.context,
        state=data.state,
        description=data.description,
        at=data.created_at,
    )


def comment(data: replies.CommentReply) -> Comment:
    at = data.created_at
    return Comment(data.id, data.user.id, data.body, at, data.user.login)


def _lowered(names: Iterable[str] | None) -> frozenset[str]:
    return frozenset(name.lower() for name in names or ())


def _seconds(moment: datetime) -> int:
    return int(moment.timestamp())
