"""The commits that pull requests were merged as, from the list and not one request for each."""

from bot.forge.gitea.client.reader import in_repo
from bot.forge.gitea.client.shapes import checking_shapes
from bot.forge.gitea.client.transport import Transport


@checking_shapes
class Merges:
    def __init__(self, transport: Transport) -> None:
        self.http = transport

    def commits(self, repo: str, most: int) -> set[str] | None:
        """None if the repo has more than `most` pull requests, or does not say how many."""
        # All of them and oldest first, so that no page shifts while the list is read.
        path, query = in_repo(repo, "pulls"), {"state": "all", "sort": "oldest"}
        first = self.http.send("GET", path, params={**query, "page": 1, "limit": 1})
        if int(first.headers.get("X-Total-Count", most + 1)) > most:
            return None
        found = self.http.all(path, query)
        return {data["merge_commit_sha"] for data in found if data and data["merged"]}
