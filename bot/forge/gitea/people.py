"""What an org's owner can find out about a person, where a site admin would be told or use Sudo."""

from collections.abc import Collection

from bot.forge.gitea.client import replies, wire
from bot.forge.gitea.client.pull_reader import in_repo
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.transport import route
from bot.forge.gitea.values import Team
from bot.forge.values import Repo, User, can_write
from bot.parallel import each


class _StandingReply(replies.PermissionReply):
    user: replies.UserReply


class _OrgReply(replies.IdReply):
    visibility: str


def is_deactivated(forge: ForgeReader, repo: str, user: User, *, admitted: bool) -> bool:
    """As the repo shows it. With too little access to tell, only one `admitted` there is taken so.

    The forge offers only active accounts as reviewers and assignees. A locked one is still offered.
    """
    for offered in ("reviewers", "assignees"):
        if any(
            each.id == user.id for each in forge.api.page(replies.IdReply, in_repo(repo, offered))
        ):
            return False
    if any(each.id == user.id for each in forge.collaborators(repo)):
        # Forgejo does not offer the readers of a public repo.
        return forge.flavour == "gitea" or can_write(forge.level(repo, user.login))
    if admitted:
        return True
    writing = (team for team in forge.repo_teams(repo) if can_write(team.level))
    return any(_is_in(forge, team, user) for team in writing)


def readable_repos(
    forge: ForgeReader, org: str, login: str, among: Collection[int] | None
) -> list[Repo]:
    """The org's repos whose files the account can read.

    A collaborator's `permission` leaves out teams that are made of units, and counts others that
    give no code. So the search says which repos the account reaches at all, and its teams say why.
    Only a repo that they reach without its code costs a request of its own.
    """
    owner = forge.api.get(_OrgReply, route("orgs", org))
    own: dict[str, str | int] = {"uid": owner.id, "exclusive": "true", "sort": "id"}

    def search(query: dict[str, str | int]) -> list[Repo]:
        found = forge.api.every(replies.RepoReply, "/repos/search", query, under="data")
        ours = (wire.repo(data) for data in found if data.owner.id == owner.id)
        return [repo for repo in ours if among is None or repo.id in among]

    first = forge.one_repo(org)
    path = in_repo(first.full_name, "collaborators", login, "permission") if first else None
    standing = forge.api.find(_StandingReply, path) if path else None
    if standing is None:
        return []
    if standing.permission == "owner":  # Of the org, or a site admin.
        return search(own)
    user, teams = wire.user(standing.user), forge.teams(org)
    member = each(lambda team: _is_in(forge, team, user), teams)
    joined = [team for team, is_in in zip(teams, member, strict=True) if is_in]
    reached = search({"uid": user.id, "sort": "id"})

    def through(teams: list[Team]) -> set[int]:
        if any(team.all_repos for team in teams):
            return {repo.id for repo in reached}
        return set().union(*each(forge.team_repos, [team.id for team in teams]))

    with_code = through([team for team in joined if team.level != "none"])
    without = through([team for team in joined if team.level == "none"]) - with_code
    doubtful = [repo for repo in reached if repo.id in without or not repo.private]
    doubtful = [repo for repo in doubtful if repo.id not in with_code]
    direct = each(lambda repo: forge.is_collaborator(repo.full_name, user.login), doubtful)
    closed = {repo.id for repo, is_direct in zip(doubtful, direct, strict=True) if not is_direct}
    readable = {repo.id: repo for repo in reached if repo.id not in closed}
    public = [repo for repo in search(own | {"is_private": "false"}) if not repo.private]
    if public and _reads_without_grant(forge, owner, user, public[0], member=bool(joined)):
        readable |= {repo.id: repo for repo in public}
    return [readable[key] for key in sorted(readable)]


def _reads_without_grant(
    forge: ForgeReader, org: _OrgReply, user: User, public: Repo, *, member: bool
) -> bool:
    if not user.restricted:
        return member or org.visibility != "private"
    # What a restricted account sees of a public org depends on the forge's version and settings.
    return org.visibility == "public" and forge.level(public.full_name, user.login) != "none"


def _is_in(forge: ForgeReader, team: Team, user: User) -> bool:
    found = forge.api.find(replies.IdReply, route("teams", team.id, "members", user.login))
    return found is not None and found.id == user.id
