"""Who has access in an org, what each holds today, and what no personnel file can give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from bot.forge.gitea.client.pull_reader import in_repo
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.replies import PermissionReply, ReplyModel, UserSearchReply
from bot.forge.gitea.client.transport import route
from bot.forge.gitea.planner import allowlists
from bot.forge.gitea.protection import effective_rule
from bot.forge.values import Imported, Level, OrgAccount, Repo, User, can_write
from bot.parallel import Progress, each
from policy_schema.model.problems import listing


class _ProfileReply(ReplyModel):
    full_name: str
    # The start of 1970 if it has never signed in. Only a site admin is told.
    last_login: datetime


def org_accounts(forge: ForgeReader, org: str, progress: Progress) -> list[OrgAccount]:
    names = [repo.full_name for repo in forge.repos(org)]
    lists = each(forge.collaborators, names, progress, "Reading repos")
    lists += each(forge.team_members, [team.id for team in forge.teams(org)])
    users = {user.id: user for listed in lists for user in listed}
    by_login = sorted(users.values(), key=lambda user: user.login.lower())
    described = _as_admin(forge) if forge.me.admin else _as_owner(forge, org, names[:1])
    return each(described, by_login, progress, "Reading accounts")


def _as_admin(forge: ForgeReader) -> Callable[[User], OrgAccount]:
    # No reply shows an account's type, but this list leaves out those of type bot.
    ordinary = {user.id for user in forge.users()}

    def described(user: User) -> OrgAccount:
        profile = forge.api.get(_ProfileReply, route("users", user.login))
        only_tokens = profile.last_login.year <= 1970 and bool(forge.tokens(user.login))
        return OrgAccount(user, profile.full_name, user.id not in ordinary, only_tokens)

    return described


def _as_owner(forge: ForgeReader, org: str, repos: list[str]) -> Callable[[User], OrgAccount]:
    """It is shown no tokens, and nothing of a private account. `repos` is any one, or none."""
    teams = [team for team in forge.teams(org) if team.name == "Owners"]
    owners = {user.id for team in teams for user in forge.team_members(team.id)}

    def owns(repo: str, user: User) -> bool:
        path = in_repo(repo, "collaborators", user.login, "permission")
        return forge.api.get(PermissionReply, path).permission == "owner"

    def left_out_of_search(user: User) -> bool:
        """As accounts of type bot are. The search can be turned off."""
        path = "/users/search"
        data = forge.http.find(path, params={"uid": user.id})
        return data is not None and not forge.api.check(UserSearchReply, data, path).data

    def described(user: User) -> OrgAccount:
        # A site admin counts as the owner of every repo.
        admin = user.id not in owners and any(owns(repo, user) for repo in repos)
        profile = forge.api.find(_ProfileReply, route("users", user.login))
        name, is_bot = (profile.full_name, left_out_of_search(user)) if profile else ("", False)
        return OrgAccount(replace(user, admin=admin), name, is_bot, only_tokens=False)

    return described


def holdings(
    forge: ForgeReader,
    org: str,
    users: Sequence[User],
    reserved: Callable[[Repo], bool],
    progress: Progress,
) -> list[Imported]:
    ids = {user.id for user in users}

    def levels(repo: Repo) -> dict[int, Level]:
        found = (user for user in forge.collaborators(repo.full_name) if user.id in ids)
        return {user.id: forge.level(repo.full_name, user.login) for user in found}

    repos = sorted(forge.repos(org), key=lambda repo: repo.name.lower())
    held = list(zip(repos, each(levels, repos, progress, "Reading repos"), strict=True))
    teams = {team.name: {u.id for u in forge.team_members(team.id)} for team in forge.teams(org)}

    def of(user: User) -> Imported:
        joined = [name for name, members in teams.items() if user.id in members]
        found = Imported({}, [], tuple(joined))
        for repo, level in ((repo, by_id[user.id]) for repo, by_id in held if user.id in by_id):
            if reserved(repo):
                text = f"{user.login} loses {level} on {repo.name}, which no agent can be granted"
                found.losses.append(text)
                continue
            found.grants[repo.name] = "write" if can_write(level) else "read"
            found.losses.extend(_losses(forge, user, repo, level, set(map(str.lower, joined))))
        if joined:
            found.losses.append(
                f"{user.login} keeps what its teams ({listing(joined)}) give, which is not "
                "drafted; it is kept off protected branches only where an agent is granted write"
            )
        return found

    return list(map(of, users))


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
