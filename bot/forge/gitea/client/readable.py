"""What the forge lets a person read, asked of the forge as that person."""

from bot.forge.gitea.client import wire
from bot.forge.gitea.client.reader import ForgeReader
from bot.forge.gitea.client.transport import StrangeReplyError, route
from bot.forge.values import Repo


def readable_code(forge: ForgeReader, org: str, login: str) -> list[Repo]:
    """The org's repos whose files the account can read.

    Every list also holds the repos of which it sees only the issues or the wiki, so `pull` decides.
    This is a search because the org's own list is filtered after it is cut into pages: an empty
    page is not its end.
    """
    try:
        owner = forge.http.json("GET", route("orgs", org))["id"]
        query = {"uid": owner, "exclusive": "true", "sort": "id"}
        found = forge.http.all("/repos/search", query, under="data", sudo=login)
        return [wire.repo(data) for data in found if data["permissions"]["pull"]]
    except (LookupError, TypeError, ValueError) as error:
        raise StrangeReplyError(forge.http.url, "the search for repos") from error
