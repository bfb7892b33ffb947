"""`import`: drafts a policy from what accounts hold today, and says what they would lose."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import yaml

from bot.errors import BotError
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.observe import effective_rule
from bot.forge.gitea.planner import allowlists
from bot.forge.records import nonce_of
from bot.forge.values import Level, Repo, User, can_write
from bot.parallel import Progress, each, quietly
from bot.settings import Settings
from policy_schema.model.layout import (
    ACCOUNT_PREFIX,
    MAIL_REPO,
    MAX_SLUG_LENGTH,
    OFFICE_FILE,
    SLUG_RULE,
    is_slug,
    personnel_path,
    vault_name,
)
from policy_schema.model.problems import listing, show


@dataclass(frozen=True)
class DraftPolicy:
    files: dict[str, str]
    losses: list[str]


def draft(
    forge: ForgeReader,
    settings: Settings,
    names: Sequence[str],
    approvers: Sequence[str],
    progress: Progress = quietly,
) -> DraftPolicy:
    """Each name is a login, or `slug=login`."""
    accounts = _accounts(forge, names, approvers)
    ids = {user.id for user in accounts.values()}

    def levels(repo: Repo) -> dict[int, Level]:
        found = (user for user in forge.collaborators(repo.full_name) if user.id in ids)
        return {user.id: forge.level(repo.full_name, user.login) for user in found}

    repos = sorted(forge.repos(settings.org), key=lambda repo: repo.name.lower())
    held = list(zip(repos, each(levels, repos, progress, "Reading repos"), strict=True))
    teams = [
        (team, {u.id for u in forge.team_members(team.id)}) for team in forge.teams(settings.org)
    ]
    files, losses, listed = {}, [], set()
    for slug, user in accounts.items():
        grants: dict[str, list[str]] = {"forge.read": [], "forge.write": []}
        for repo, level in ((repo, by_id[user.id]) for repo, by_id in held if user.id in by_id):
            if _reserved(repo, settings, accounts):
                losses.append(
                    f"{user.login} loses {level} on {repo.name}, which no agent can be granted"
                )
                continue
            grants["forge.write" if can_write(level) else "forge.read"].append(repo.name)
            listed.add(repo.name)
            losses += _losses(
                forge, user, repo, level, {t.name.lower() for t, who in teams if user.id in who}
            )
        if joined := [team.name for team, members in teams if user.id in members]:
            losses.append(
                f"{user.login} keeps what its teams ({listing(joined)}) give, which is not "
                "drafted; it is kept off protected branches only where an agent is granted write"
            )
        entries = [{name: {"repos": names}} for name, names in grants.items() if names]
        fields = {"name": user.login, "role": "imported", "capabilities": entries}
        files[personnel_path(slug)] = _yaml(fields)
    office = {
        "version": 1,
        "org": settings.org,
        "policy_repo": settings.repo.partition("/")[2],
        "forge_url": settings.forge_url,
        "office_url": settings.public_url,
        "approvers": list(approvers),
        "repos": sorted(listed, key=str.lower),
        "adopt": {slug: user.login for slug, user in accounts.items()},
    }
    return DraftPolicy({OFFICE_FILE: _yaml(office), **files}, losses)


def _accounts(
    forge: ForgeReader, names: Sequence[str], approvers: Sequence[str]
) -> dict[str, User]:
    accounts: dict[str, User] = {}
    for name in names:
        slug, _, login = name.rpartition("=")
        user = forge.user(login) if login else None
        if user is None:
            raise BotError(f"there is no account {show(login)} on the forge")
        if user.admin or user.login.lower() in map(str.lower, approvers):
            raise BotError(f"{user.login} is a site admin or an approver, so cannot be an agent")
        plain = re.sub(r"[^a-z0-9]+", "-", user.login.lower().removeprefix(ACCOUNT_PREFIX))
        slug = slug or plain[:MAX_SLUG_LENGTH].strip("-")
        if not is_slug(slug) or slug in accounts or user in accounts.values():
            raise BotError(
                f"name {user.login} once, as SLUG={user.login}, with a slug of its own: {SLUG_RULE}"
            )
        accounts[slug] = user
    return accounts


def _reserved(repo: Repo, settings: Settings, slugs: Iterable[str]) -> bool:
    name = repo.name.lower()
    return (
        repo.full_name.lower() == settings.repo.lower()
        or name == MAIL_REPO
        or name in map(vault_name, slugs)
        or nonce_of(repo) is not None
    )


def _losses(
    forge: ForgeReader, user: User, repo: Repo, level: Level, teams: set[str]
) -> Iterator[str]:
    login = user.login
    if level == "admin":
        yield f"{login} loses admin rights on {repo.name}"
    if not can_write(level):
        return
    rules = forge.rules(repo.full_name)
    has_branch, effective = effective_rule(forge, repo, rules)
    if repo.archived or repo.mirror or not has_branch or allowlists.open_files(rules):
        yield f"{login} is lowered to read on {repo.name}, which cannot be protected as it is"
        return
    verbs = {"push": "push to", "merge": "merge into", "approve": "approve for"}
    for rule in rules if effective else (allowlists.in_place_of_none(repo.default_branch), *rules):
        could = [
            verb
            for name, verb in verbs.items()
            if name != "push" or rule.can_push
            if not (listed := getattr(rule, name)).enabled
            or login.lower() in listed.users
            or teams & listed.teams
        ]
        if could:
            yield f"{login} can no longer {listing(could, 'or')} {repo.name}/{rule.name}"


def _yaml(fields: object) -> str:
    return yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, default_flow_style=False)
