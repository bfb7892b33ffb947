"""What a reviewer wrote. Only a proposer needs it, so a list of reviews does not carry it."""

from typing import Any

from bot.forge.gitea.client.reader import ForgeReader, in_repo
from bot.forge.gitea.client.transport import StrangeReplyError

_LONGEST, _MOST_COMMENTS = 10_000, 50


def words_of(forge: ForgeReader, repo: str, number: int, review_id: int) -> dict[str, Any]:
    """The review's `text`, and its `comments` on lines. A review may consist of those alone."""
    path = in_repo(repo, "pulls", number, "reviews", review_id)
    try:
        review = forge.http.json("GET", path)
        lines = forge.http.unpaged(f"{path}/comments") if review["comments_count"] else []
        comments = [
            {"file": c["path"], "line": c["position"] or None, "text": _cut(c["body"])}
            for c in lines[:_MOST_COMMENTS]
        ]
        return {"text": _cut(review["body"]), "comments": comments}
    except (LookupError, TypeError) as error:
        raise StrangeReplyError(forge.http.url, "the call `words_of`") from error


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]} [cut]"
