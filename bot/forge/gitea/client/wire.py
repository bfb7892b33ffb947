"""The forge's JSON to and from the bot's values, and where Forgejo's dialect differs."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, Literal

from bot.forge.gitea.values import Allowlist, Rule, TagRule, Team
from bot.forge.values import Comment, Level, Pull, Repo, Review, Status, User

Flavour = Literal["gitea", "forgejo"]

# The forge stamps a repo in whole seconds, from a queue that runs after the push.
_SETTLING = timedelta(seconds=2)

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
_UNDERSTOOD = {
    *("rule_name", "branch_name", "priority", "created_at", "updated_at", "status_check_contexts"),
    *_PLAIN.values(),
    *_BINDS_ADMINS.values(),
    *(key for keys in _ALLOWLISTS.values() for key in keys),
}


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


def reach(data: Any) -> Level:
    rights = data["permissions"]
    return "admin" if rights["admin"] else "write" if rights["push"] else "read"


def user(data: Any) -> User:
    flags = data["is_admin"], data["prohibit_login"], data["restricted"], data["active"]
    return User(data["id"], data["login"], data["email"], *flags, _seconds(data["created"]))


def repo(data: Any, now: datetime | None = None) -> Repo:
    settled = now and now - datetime.fromisoformat(data["updated_at"]) >= _SETTLING
    return Repo(
        id=data["id"],
        owner=data["owner"]["login"],
        name=data["name"],
        default_branch=data["default_branch"],
        description=data["description"],
        private=data["private"],
        empty=data["empty"],
        archived=data["archived"],
        mirror=data["mirror"],
        fork_of=data["parent"]["full_name"] if data.get("parent") else None,
        detects_manual_merges=data.get("autodetect_manual_merge", False),
        stamp=data["updated_at"] if settled else None,
        created=_seconds(data["created_at"]),
        has_pulls=data["has_pull_requests"],
        sha256=data.get("object_format_name") == "sha256",
    )


def team(data: Any, flavour: Flavour) -> Team:
    # A team made of units reads "none" as a whole; what counts is its right on the code.
    whole = level(data["permission"])
    code = level((data.get("units_map") or {}).get("repo.code"))
    held = whole if whole == "admin" else code
    # Forgejo shows a member's effective level, units included.
    shown = held if flavour == "forgejo" and whole == "none" else whole
    return Team(data["id"], data["name"], held, data["includes_all_repositories"], shown)


def rule(data: Any, flavour: Flavour) -> Rule:
    fields: dict[str, Any] = {name: data[key] for name, key in _PLAIN.items()}
    for name, (enabled, users, teams) in _ALLOWLISTS.items():
        fields[name] = Allowlist(data[enabled], _lowered(data[users]), _lowered(data[teams]))
    return Rule(
        name=data["rule_name"],
        checks=frozenset(data["status_check_contexts"] or ()),
        binds_admins=data.get(_BINDS_ADMINS[flavour], False),
        priority=data.get("priority"),
        created=_seconds(data["created_at"]),
        others={key: value for key, value in data.items() if key not in _UNDERSTOOD},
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


def tag_rule(data: Any) -> TagRule:
    users, teams = _lowered(data["whitelist_usernames"]), _lowered(data["whitelist_teams"])
    return TagRule(data["name_pattern"], Allowlist(True, users, teams), data["id"])


def tag_rule_body(wanted: TagRule) -> dict[str, Any]:
    return {
        "name_pattern": wanted.pattern,
        "whitelist_usernames": sorted(wanted.allowed.users),
        "whitelist_teams": sorted(wanted.allowed.teams),
    }


def pull(data: Any) -> Pull:
    head, merged = data["head"], data["merged"]
    return Pull(
        number=data["number"],
        title=data["title"],
        author=user(data["user"]),
        base=data["base"]["ref"],
        head=head["sha"],
        head_branch=head["label"],
        head_repo=head["repo"]["full_name"] if head.get("repo") else None,
        open=data["state"] == "open",
        url=data["html_url"],
        merge_base=data["merge_base"],
        merge_commit=data["merge_commit_sha"] if merged else None,
        merged_by=user(data["merged_by"]) if merged and data["merged_by"] else None,
        merged_at=datetime.fromisoformat(data["merged_at"]) if merged else None,
        repo=repo(data["base"]["repo"]) if data["base"].get("repo") else None,
        base_commit=data["base"]["sha"],
    )


def review(data: Any) -> Review:
    return Review(
        id=data["id"],
        reviewer=user(data["user"]),
        approves=data["state"] == "APPROVED",
        dismissed=data["dismissed"],
        commit=data["commit_id"],
        at=datetime.fromisoformat(data["submitted_at"]),
    )


def status(data: Any) -> Status:
    return Status(
        id=data["id"],
        creator=data["creator"]["id"] if data.get("creator") else 0,
        context=data["context"],
        state=data["status"],
        description=data["description"],
        at=datetime.fromisoformat(data["created_at"]),
    )


def comment(data: Any) -> Comment:
    at = datetime.fromisoformat(data["created_at"])
    return Comment(data["id"], data["user"]["id"], data["body"], at, data["user"]["login"])


def _lowered(names: Iterable[str] | None) -> frozenset[str]:
    return frozenset(name.lower() for name in names or ())


def _seconds(moment: str) -> int:
    return int(datetime.fromisoformat(moment).timestamp())
