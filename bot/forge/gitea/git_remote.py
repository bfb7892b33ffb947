"""Where a repo is over git, and what a token may do there."""

from bot.forge.errors import ForgeError
from bot.forge.gitea.client import replies, wire
from bot.forge.gitea.client.api import Api
from bot.forge.gitea.client.transport import Transport, route
from bot.forge.values import GitRemote


def git_remote(http: Transport, token: str, name: str, repo_id: int) -> GitRemote | None:
    """It asks with the token itself, so a dead one raises before a transfer has begun."""
    api = Api(http.with_token(lambda: token, name))
    data = api.find(replies.ReachedRepoReply, route("repositories", repo_id))
    if data is None or not data.permissions.pull:
        return None
    url = f"{http.url}{route(data.owner.login, data.name)}.git"
    return GitRemote(wire.repo(data), url, token, data.permissions.push)


def is_unchanged(http: Transport, remote: GitRemote) -> bool:
    try:
        found = git_remote(http, remote.token, "the gateway", remote.repo.id)
    except ForgeError as error:
        if error.transient:
            raise
        return False
    return found == remote and found.repo.created == remote.repo.created
